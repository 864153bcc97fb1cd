"""What a network is: plain torch, timm and smp."""
