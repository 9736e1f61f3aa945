<?xml version="1.0" encoding="ISO-8859-1"?>
<WhiteboardCaptureSession>
  <WhiteboardDescription>
    <SensorLocation corner="top_left"/>
    <DiagonallyOppositeCoords x="90" y="80"/>
    <VerticallyOppositeCoords x="10" y="80"/>
    <HorizontallyOppositeCoords x="90" y="15"/>
  </WhiteboardDescription>
  <StrokeSet>
    <Stroke><Point x="11" y="20" time="0.5"/><Point x="12" y="30" time="0.6"/></Stroke>
    <Stroke><Point x="40" y="50" time="0.9"/></Stroke>
  </StrokeSet>
</WhiteboardCaptureSession>
