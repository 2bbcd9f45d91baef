"""A downscaled real chest radiograph, as a background for simulated devices."""

from functools import cache

from fixtures.demo_radiographs import load_background
from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from inference.models.chest.preprocessing import resize_image
from inference.models.predictor import Predictor
from inference.simulate.films import simulate

HEIGHT_MM, WIDTH_MM = 390, 368
CARINA_SHARE = (0.472, 0.36)

get_pretrained_predictor = cache(Predictor)


@cache
def load_chest_radiograph(rows=780, columns=736):
    radiograph = load_background()
    metadata = ImageMetadata(rows, columns, Spacing(HEIGHT_MM / rows, WIDTH_MM / columns))
    return GrayscaleImage(resize_image(radiograph.pixels, (rows, columns)), radiograph.window, metadata)


def get_carina(film):
    return CARINA_SHARE[0] * film.metadata.columns, CARINA_SHARE[1] * film.metadata.rows


def simulate_devices(protocol, film=None, **options):
    film = film or load_chest_radiograph()
    return simulate(
        film, protocol, carina=get_carina(film), **{"seed": 1, "lookalikes": 0, "strength": 2} | options
    )


def build_examples(protocol, count, **options):
    simulations = [
        simulate_devices(protocol, load_chest_radiograph(390, 368), seed=seed, **options)
        for seed in range(count)
    ]
    return [lambda simulated=simulated: (simulated.film, simulated.marks) for simulated in simulations]
