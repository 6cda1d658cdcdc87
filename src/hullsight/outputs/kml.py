"""KML, with a folder for each layer."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import shapely

from hullsight.core.status import status_of
from hullsight.outputs.layers import Layer
from hullsight.util.files import write_bytes
from hullsight.viz.drawing import STATUS_COLOURS

_TYPES = {str: "string", float: "double", int: "int", bool: "bool"}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Google Earth renders balloons as HTML, so free text that others wrote stays out of them.
_FREE_TEXT = {"source", "class", "name", "vessel_type", "call_sign"}


def write_kml(path: Path, layers: Sequence[Layer]) -> None:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    for layer in layers:
        known = {name for row in layer.rows for name, value in row.items() if value is not None}
        shown = [name for name in layer.fields if name in known - _FREE_TEXT]
        balloon = "<br/>".join(f"{name}: $[{layer.name}/{name}]" for name in shown)
        for status in sorted(set(map(status_of, layer.rows))):
            _add_style(document, f"{layer.name}_{status}", STATUS_COLOURS[status], balloon)
    for layer in layers:
        schema = SubElement(document, "Schema", name=layer.name, id=layer.name)
        for name, kind in layer.fields.items():
            SubElement(schema, "SimpleField", type=_TYPES[kind], name=name)
    for layer in layers:
        _add_folder(document, layer)
    indent(root)
    write_bytes(path, tostring(root, "utf-8", xml_declaration=True))


def _add_style(document: Element, name: str, colour: str, balloon: str) -> None:
    bgr = colour[5:7] + colour[3:5] + colour[1:3]
    style = SubElement(document, "Style", id=name)
    _add(SubElement(style, "IconStyle"), "color", f"ff{bgr}")
    line = SubElement(style, "LineStyle")
    _add(line, "color", f"ff{bgr}")
    _add(line, "width", 2)
    _add(SubElement(style, "PolyStyle"), "color", f"33{bgr}")
    _add(SubElement(style, "BalloonStyle"), "text", balloon)


def _add_folder(document: Element, layer: Layer) -> None:
    folder = SubElement(document, "Folder")
    _add(folder, "name", layer.name)
    for row, shape in zip(layer.rows, layer.shapes, strict=True):
        placemark = SubElement(folder, "Placemark")
        # GDAL reads this element into the field `name`, so it holds nothing else.
        if row["name"]:
            _add(placemark, "name", row["name"])
        if row["time_utc"]:
            _add(SubElement(placemark, "TimeStamp"), "when", row["time_utc"])
        _add(placemark, "styleUrl", f"#{layer.name}_{status_of(row)}")
        extended = SubElement(placemark, "ExtendedData")
        values = SubElement(extended, "SchemaData", schemaUrl=f"#{layer.name}")
        for name, value in row.items():
            if value is not None:
                text = int(value) if isinstance(value, bool) else value
                _add(values, "SimpleData", text, name=name)
        _add_shape(placemark, shape)


def _add_shape(parent: Element, shape: shapely.Geometry) -> None:
    if isinstance(shape, shapely.MultiPolygon):
        group = SubElement(parent, "MultiGeometry")
        for part in shape.geoms:
            _add_shape(group, part)
        return
    tags = ["Point"] if shape.geom_type == "Point" else ["Polygon", "outerBoundaryIs", "LinearRing"]
    for tag in tags:
        parent = SubElement(parent, tag)
    points = shapely.get_coordinates(shape)
    _add(parent, "coordinates", " ".join(f"{lon:.8f},{lat:.8f}" for lon, lat in points))


def _add(parent: Element, tag: str, text: object, **attributes: str) -> None:
    SubElement(parent, tag, attributes).text = _NOT_XML.sub("\ufffd", str(text))
