from itertools import permutations, product

import nibabel
import numpy as np
import pytest

from inference.common.errors import UserError
from inference.imaging.decoding import decode_image
from inference.imaging.types import Spacing

PIXELS = np.arange(24, dtype=np.uint16).reshape(4, 6)
AXIAL = np.diag([-0.2, -0.1, 1, 1])
CORONAL = np.array([[-0.2, 0, 0, 30], [0, 0, 1, 0], [0, -0.1, 0, 20], [0, 0, 0, 1]])


def make_nifti(affine):
    image = nibabel.Nifti1Image(PIXELS.T[..., None], affine)
    image.header.set_xyzt_units("mm")
    return image


@pytest.mark.parametrize("affine", [AXIAL, CORONAL], ids=["axial", "coronal"])
def test_decode_nifti_is_invariant_to_axis_order_and_flips(affine):
    for axes, flips in product(permutations(range(3)), product((1, -1), repeat=3)):
        image = decode_image(make_nifti(affine).as_reoriented(np.c_[axes, flips]).to_bytes()).image
        assert np.array_equal(image.pixels, PIXELS), (axes, flips)
        assert image.metadata.spacing == Spacing(0.1, 0.2)


def test_decode_nifti_uses_qform_without_sform():
    image = make_nifti(AXIAL).as_reoriented(np.array([[0, 1], [1, -1], [2, 1]]))
    image.set_qform(image.affine, code=1)
    image.set_sform(None, code=0)
    assert np.array_equal(decode_image(image.to_bytes()).image.pixels, PIXELS)


@pytest.mark.parametrize("sform_code", [0, 1])
def test_decode_nifti_restores_rows_reversed_by_dcm2niix(sform_code):
    image = nibabel.Nifti1Image(PIXELS[::-1].T[..., None], None)
    image.header.set_sform([[1, 0, 0, 0], [0, 1, 0, -3], [0, 0, 1, 0], [0, 0, 0, 1]], code=sform_code)
    image.header.set_zooms((1.5, 1.5, 1))
    image.header.set_xyzt_units("mm")
    image = decode_image(image.to_bytes()).image
    assert np.array_equal(image.pixels, PIXELS)
    assert image.metadata.spacing == Spacing(1.5, 1.5)


@pytest.mark.parametrize("affine", [None, np.eye(4), np.diag([0.2, 0.1, 1, 1])])
def test_decode_nifti_keeps_stored_order_for_placeholder_affine(affine):
    assert np.array_equal(decode_image(make_nifti(affine).to_bytes()).image.pixels, PIXELS)


def test_decode_nifti_refuses_oblique_grid():
    rotation = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(z=np.radians(20)))
    with pytest.raises(UserError, match=r"oblique: axis 0 is 20\.0 degrees"):
        decode_image(make_nifti(rotation @ AXIAL).to_bytes())


def test_decode_nifti_has_no_spacing_when_pixdim_and_sform_disagree():
    image = make_nifti(AXIAL)
    image.header.set_zooms((0.4, 0.4, 1))
    assert decode_image(image.to_bytes()).image.metadata.spacing is None
