"""Made-up handwriting: each character is a zigzag of its own, so its true place is known."""

from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from PIL import Image, ImageDraw

# HTK's files, ARPA files and XML each give some of these a meaning.
AWKWARD = ["ab", "B.", '"a"', "1b", "é'", "b\\", "<&", "a-B"]
HEBREW = ["אב", "גא", "בג", "12", "21", "דב"]
WORDS = ["abc", "cab", "bad", "dab", "add", "bc"]
WIDTH, SPACE, SIZE = 22, 20, 18


def strokes_of(text, rng):
    """In pixels, with y upwards; and each character's left edge."""
    strokes, lefts, x = [], [], 20.0
    for character in text:
        lefts.append(x)
        if character != " ":
            shape = np.random.default_rng(ord(character)).permutation(6) / 5 - 0.5
            points = np.column_stack([x + np.linspace(2, WIDTH - 4, 6), SIZE * 1.3 * shape])
            strokes.append(points + rng.normal(0, 0.4, points.shape))
        x += SPACE if character == " " else WIDTH
    return strokes, [*lefts, x]


def picture(text, rng, slant=0.0):
    strokes, lefts = strokes_of(text, rng)
    image = Image.new("L", (2 * int(lefts[-1] + 20), 112), 220)
    for x, y in (stroke.T for stroke in strokes):
        points = zip(2 * (x + slant * y), 56 - 2 * y, strict=True)
        ImageDraw.Draw(image).line(list(points), 40, 4)
    return image.reduce(2)


def sentence(words, rng, n_words=4):
    return " ".join(rng.choice(words, n_words))


def scanned_lines(folder, words, n_lines, rng, shown=str):
    """`shown` gives a text's characters from left to right."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    texts = [sentence(words, rng) for _ in range(n_lines)]
    for number, text in enumerate(texts):
        picture(shown(text), rng).save(Path(folder, f"{number:02}.png"))
        Path(folder, f"{number:02}.gt.txt").write_text(text + "\n")
    return texts


def pen_words(path, texts, rng, scale=1.0, slant=0.0):
    rows, n_strokes = [".VERSION 1.0", ".COORD X Y", f".WRITER_ID {Path(path).stem}"], 0
    for text in texts:
        strokes = strokes_of(text, rng)[0]
        rows.append(f'.SEGMENT WORD {n_strokes}-{n_strokes + len(strokes) - 1} ? "{text}"')
        for stroke in strokes:
            rows += [".PEN_DOWN", *(f"{scale * (x + slant * y)} {scale * y}" for x, y in stroke)]
        n_strokes += len(strokes)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(rows) + "\n")


def page(folder, texts, rng, unit=1):
    """page.png, with alto.xml and page/lines.xml. Line n starts 50 pixels in and 80 n + 30 down."""
    Path(folder, "page").mkdir(parents=True, exist_ok=True)
    image, alto, pcgts = Image.new("L", (500, 80 * len(texts) + 60), 220), [], []
    for number, text in enumerate(texts):
        image.paste(line := picture(text, rng), (50, top := 80 * number + 30))
        left, right, bottom = 50 * unit, (50 + line.width) * unit, (top + line.height) * unit
        top *= unit
        alto.append(
            f'<TextLine ID="l{number}" HPOS="{left}" VPOS="{top}" WIDTH="{right - left}" '
            f'HEIGHT="{bottom - top}"><String CONTENT={quoteattr(text)}/></TextLine>'
        )
        pcgts.append(
            f'<p:TextLine id="w{number + 1}"><p:Coords points="{left},{top} {right},{top} '
            f'{right},{bottom} {left},{bottom}"/><p:TextEquiv><p:Unicode>{escape(text)}'
            "</p:Unicode></p:TextEquiv><p:TextStyle/></p:TextLine>"
        )
    image.save(Path(folder, "page.png"))
    width, height = image.width * unit, image.height * unit
    Path(folder, "alto.xml").write_text(
        '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description>'
        "<sourceImageInformation><fileName>C:\\scans\\page.png</fileName>"
        f'</sourceImageInformation></Description><Layout><Page WIDTH="{width}" HEIGHT="{height}">'
        f"<PrintSpace><TextBlock>{''.join(alto)}</TextBlock></PrintSpace></Page></Layout></alto>"
    )
    Path(folder, "page/lines.xml").write_text(
        '<p:PcGts xmlns:p="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">'
        f'<p:Page imageFilename="page.png" imageWidth="{width}" imageHeight="{height}">'
        f'<p:TextRegion id="r">{"".join(pcgts)}<p:TextEquiv><p:Unicode>old</p:Unicode>'
        "</p:TextEquiv></p:TextRegion></p:Page></p:PcGts>"
    )
