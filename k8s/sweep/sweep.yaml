r: [10, 20]
s: [2, 5]
K: [3, 6]
strategy: [random, trace]
seeds: 3
