r: 5
s: 5
K: [0, 1, 2, 3, 4]
strategy: [trace, random-pairs, random, uncertainty, fisher]
seeds: 3
plain_images: true
