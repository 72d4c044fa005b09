r: 50
K: 0
strategy: random-pairs
seeds: 2
plain_images: true
