r: 15
s: 5
K: [0, 1, 2]
strategy: [trace, random-pairs, random, uncertainty, fisher]
seeds: 2
