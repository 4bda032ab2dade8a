"""The models, their training and their decoding.

Tensor names end in their shape:

    B  sentences                      S  source positions
    T  target positions               W  source positions that a step looks at
    K  hypotheses for each sentence   N  decoder rows, at most B times K
    Q  queries for each sentence      R  real target tokens, without padding
    E  embedding size                 H  hidden size
    G  the gates of a cell            V  vocabulary size
    U  distinct rows                  M  tokens in a block of the vocabulary
"""
