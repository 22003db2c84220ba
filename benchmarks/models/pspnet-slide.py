_base_ = ["../../cases/mmsegmentation/configs/pspnet-r50-ade20k.py"]

model = {"test_cfg": {"mode": "slide", "crop_size": (512, 512), "stride": (341, 341)}}
