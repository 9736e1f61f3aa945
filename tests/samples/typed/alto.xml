<?xml version="1.0" encoding="UTF-8"?>
<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">
<Description><sourceImageInformation><fileName>line.png</fileName></sourceImageInformation></Description>
<Layout><Page ID="p" PHYSICAL_IMG_NR="1" WIDTH="212" HEIGHT="56"><PrintSpace><TextBlock ID="b">
<TextLine ID="one" BASELINE="5 40 205 41"><Shape><Polygon POINTS="2 2 210 4 210 54 2 52"/></Shape>
<String CONTENT="ba"/><SP/><String CONTENT="b."/><SP/><String CONTENT="ab"/><HYP CONTENT="-"/></TextLine>
<TextLine ID="two" HPOS="10" VPOS="5" WIDTH="60" HEIGHT="45" BASELINE="40"><String CONTENT="ba"/></TextLine>
</TextBlock></PrintSpace></Page></Layout>
</alto>
