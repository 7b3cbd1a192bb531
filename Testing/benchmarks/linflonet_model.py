"""Writes a model of the paper's size with random weights, for timing linflonet. It runs in linflonet's own Python."""

import sys

import torch
from src.integrator import IntegrateFlowDivRK4
from src.linear_transform import LinearTransformNet, LinearTransformWithEncoder
from src.segment_flow import Decoder, FlowDecoder, LinearTransformSegmentFlow
from src.unet import Unet

linear = LinearTransformWithEncoder(torch.nn.Identity(), LinearTransformNet(128, 2, 32, [64, 128, 256, 512, 512]))
unet = Unet([128] * 3, 2, 32, [32, 64, 128, 256], [128, 64, 32, 32])
model = LinearTransformSegmentFlow(
    128, linear, unet, Decoder(32, 32, 8), FlowDecoder(32, 32, 0.0075), IntegrateFlowDivRK4(50)
)
torch.save({"model": model}, sys.argv[1])
print(f"linflonet: {sum(each.numel() for each in model.parameters()) / 1e6:.0f} M parameters")
