r: 20
s: 5
K: [0, 1]
strategy: uncertainty
seeds: 1
fold: 0
preset: paper
set: {depth: 121, first_strategy: random}
