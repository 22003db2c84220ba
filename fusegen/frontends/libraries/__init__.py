"""Front ends for the model libraries outside OpenMMLab, one module each."""
