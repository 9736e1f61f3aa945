import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

from pyhmmk.evaluate.page import grid_image, table, tag, write_page


@settings(derandomize=True, deadline=None)
@given(st.text("<>&\"'/=;#$ a漢", min_size=1))
def test_text_and_attributes_come_back_unchanged(text):
    element = ElementTree.fromstring(tag("p", tag("b", text), title=text))
    assert (element.attrib, element[0].text, len(element[0])) == ({"title": text}, text, 0)


def test_a_page_holds_markup_and_undecodable_names_as_text(tmp_path):
    write_page(tmp_path / "a.html", "</title>", ["<i>", table(["<u>"], [["caf\udce9\0"]])])
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<title>&lt;/title&gt;</title>" in page
    assert "&lt;i&gt;" in page
    assert "<th>&lt;u&gt;</th>" in page
    assert "<td>caf\ufffd\ufffd</td>" in page


def test_a_grid_has_time_across_and_the_first_channel_lowest():
    values = np.zeros((3, 2))
    values[2, 0] = 1
    data = re.search('base64,([^"]+)', grid_image(values, "grid", 50, (0, 1), "gray"))[1]
    assert imread(io.BytesIO(base64.b64decode(data)))[..., 0].tolist() == [[0, 0, 0], [0, 0, 1]]
