@problemName x
@timeStamps false
@dimensions 2
@classLabel true up down
@data
1,2,3:4,5,6:up
3,2,?:1,1,?:down
