"""Writing Pascal VOC labels."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hullsight.datasets.dataset import Dataset, Sample
from hullsight.datasets.writers import Files


def voc_files(dataset: Dataset) -> Files:
    for split, samples in dataset.splits.items():
        yield f"ImageSets/Main/{split}.txt", "".join(f"{one.path.stem}\n" for one in samples)
        for sample in samples:
            yield f"Annotations/{sample.path.stem}.xml", _voc_document(sample)


def _voc_document(sample: Sample) -> str:
    def add(parent: Element, **children: object) -> Element:
        for tag, value in children.items():
            SubElement(parent, tag).text = str(value)
        return parent

    root = add(Element("annotation"), folder="JPEGImages", filename=sample.path.name)
    add(SubElement(root, "size"), width=sample.width, height=sample.height, depth=3)
    for label in sample.labels:
        element = add(SubElement(root, "object"), name=label.name, difficult=int(label.difficult))
        left, top, right, bottom = map(round, label.box.tolist())
        corners = {
            "xmin": left + 1,
            "ymin": top + 1,
            "xmax": max(right, left + 1),
            "ymax": max(bottom, top + 1),
        }
        add(SubElement(element, "bndbox"), **corners)
    indent(root)
    return tostring(root, "unicode") + "\n"
