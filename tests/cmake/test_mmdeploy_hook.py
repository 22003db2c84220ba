from tests.cli.helpers import CLASSIFIER, CLASSIFIER_TAG, DETECTOR, DETECTOR_TAG, export
from tests.outputs.trees import identities


def hook(sdk):
    return {"CMAKE_PROJECT_MMDeploy_INCLUDE": f"{sdk.cmake_dir}/mmdeploy.cmake"}


def test_kernels_join_the_sdk_and_the_checkout_stays_as_it_is(start):
    sdk = start("mmdeploy")
    model = export(sdk.source.with_name("my model"), CLASSIFIER)
    before = identities(sdk.source)
    output = sdk.configure(**hook(sdk), MMDEPLOY_BUILD_SDK="ON", FUSEGEN_SOURCES="../my model")
    assert "Warning" not in output
    sdk.build()
    assert sdk.kernels() == [f"{CLASSIFIER_TAG}_cpu"]
    assert "no work to do" in sdk.build()

    sdk.configure(FUSEGEN_OPTIONS=sdk.quick)
    export(model, DETECTOR)
    sdk.build()
    assert sdk.kernels() == [f"{DETECTOR_TAG}_cpu"]
    assert identities(sdk.source) == before


def test_the_hook_says_what_is_amiss(start):
    sdk = start("mmdeploy")
    assert "-DMMDEPLOY_BUILD_SDK=ON" in sdk.configure(**hook(sdk), fails=True)
    assert "-DFUSEGEN_SOURCES" in sdk.configure(MMDEPLOY_BUILD_SDK="ON", fails=True)
    (sdk.source / "elena/cpu_kernel").mkdir()
    (sdk.source / "elena/cpu_kernel/old.cpp").touch()
    model = export(sdk.source.with_name("model"), CLASSIFIER)
    assert "kernels of its own" in sdk.configure(FUSEGEN_SOURCES=model)
