r: 50
K: 0
strategy: random
seeds: 1
fold: 0
preset: paper
set: {depth: 121, first_strategy: random}
