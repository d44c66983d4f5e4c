import pytest
import torch
from torch import nn

from gantlet.nets.adaptation import Adaptation
from gantlet.nets.spaces import ImageSpace


@pytest.mark.parametrize("block", [1, 4])
def test_it_is_a_module_for_each_block_and_a_pixel_shuffle(block):
    torch.manual_seed(0)
    ours, pictures = Adaptation(ImageSpace(8, 12, 3), block).double(), torch.rand(6, 3, 8, 12).double()
    nn.init.normal_(ours.own)
    blocks, features = [own for row in pictures.split(block, 2) for own in row.split(block, 3)], []
    for own, weight in zip(blocks, ours.shared + ours.own, strict=True):
        kernel = weight.view(block, block, 3, block, block, 16).permute(5, 3, 4, 2, 0, 1).flatten(0, 2)
        features.append(nn.LeakyReLU(0.1)(nn.BatchNorm2d(16 * block**2).double()(torch.conv2d(own, kernel))))
    looped = nn.PixelShuffle(block)(torch.cat(features, 2).view(6, -1, 8 // block, 12 // block))
    torch.testing.assert_close(ours(pictures), looped)
    slopes = torch.randn_like(looped)
    torch.testing.assert_close(*(torch.autograd.grad(own, ours.own, slopes) for own in (ours(pictures), looped)))
