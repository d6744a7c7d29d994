"""A made-up lab whose every case has debris that the starter takes for HSIL. No network runs."""

import numpy as np
from PIL import Image

from diagnosis.cases.known import ImageCells, KnownCase
from diagnosis.cells.features import BLOCK_OF_COLUMN
from diagnosis.model.folder import starter


def lab_cases(results, seed=0, fields=4):
    model, chance = starter(), np.random.default_rng(seed)
    memory, colour = model.memory, BLOCK_OF_COLUMN == "colour"
    pools = {label: memory.features[memory.labels == label] for label in ("NILM", "LSIL", "HSIL")}
    pools["NILM"] = pools["NILM"][model.scores(pools["NILM"])[1] < 0.05]

    def field(result):
        debris = chance.choice(pools["HSIL"], 2).astype(np.float32)
        debris[:, colour] += 2.5 * model.classifier.basis.deviation[colour]
        lesion = [chance.choice(pools[result], 6)] if result in ("LSIL", "HSIL") else []
        features = np.vstack([*lesion, debris, chance.choice(pools["NILM"], 12)]).astype(np.float16)
        points = np.array([(20 + 30 * (row % 10), 20 + 40 * (row // 10)) for row in range(len(features))])
        return ImageCells(features, np.full(len(features), 0.99), points)

    return [
        KnownCase(
            f"{seed}-{number}", f"patient {seed}-{number}", result, [field(result) for _ in range(fields)]
        )
        for number, result in enumerate(results)
    ]


def mixed(high=4, low=4, normal=12):
    return ["HSIL"] * high + ["LSIL"] * low + ["NILM"] * normal


def write_archive(folder, mendeley, abnormal, normal, fields):
    """Real slides, as a lab would lay them out. Gives the fields of the slides that were not used."""
    slides, rows, spare = {}, ["Accession;Result;Patient ID"], {}
    for one in mendeley:
        slides.setdefault((one.group.removeprefix("mendeley-"), one.published), []).append(one)
    left = {True: abnormal, False: normal}
    for (name, result), own in sorted(slides.items(), key=lambda slide: slide[0][0][::-1]):
        if not left[result != "NILM"] or len(own) < 14:
            spare[name, result] = own
            continue
        left[result != "NILM"] -= 1
        rows.append(f"{name};{'negative' if result == 'NILM' else result};P-{name}")
        (folder / name).mkdir(parents=True)
        for number, one in enumerate(own[:fields]):
            Image.fromarray(one.load()).save(folder / name / f"{number}.png", compress_level=1)
    (folder / "results.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    return spare
