r: 15
s: 5
K: [0, 1, 2]
strategy: [trace, random-pairs, random, uncertainty, fisher]
seeds: 2
set: {side: 224, rim: 0, int8: false}
