<?xml version="1.0" encoding="UTF-8"?>
<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
<Page imageFilename="line.png" imageWidth="212" imageHeight="56"><TextRegion id="r">
<TextLine id="one"><Coords points="2,2 210,4 210,54 2,52"/><Baseline points="5,40 205,41"/>
<TextEquiv index="2"><Unicode>ha b. ab</Unicode></TextEquiv><TextEquiv index="1"><Unicode>ba b. ab</Unicode></TextEquiv></TextLine>
<TextLine id="two"><Coords><Point x="10" y="5"/><Point x="70" y="5"/><Point x="70" y="50"/><Point x="10" y="50"/></Coords>
<Word id="w1"><TextEquiv><Unicode>ba</Unicode></TextEquiv></Word></TextLine>
<TextEquiv><Unicode>ba b. ab</Unicode></TextEquiv></TextRegion></Page>
</PcGts>
