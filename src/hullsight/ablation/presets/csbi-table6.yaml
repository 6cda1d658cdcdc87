# The CSBI paper's Table 6. A starred branch shuffles before its convolution.
view: overhead
key_rows: [branches 1 2 3]
rows:
  branches 1 2 3: {gs_fem: true}
  branch 1: {gs_fem: true, gs_fem_branches: [pointwise]}
  branch 1*: {gs_fem: true, gs_fem_branches: [pointwise], gs_fem_shuffle_first: [1]}
  branches 1 2: {gs_fem: true, gs_fem_branches: [pointwise, dilated]}
  branches 1 2*: {gs_fem: true, gs_fem_branches: [pointwise, dilated], gs_fem_shuffle_first: [2]}
  branches 1 2 3*: {gs_fem: true, gs_fem_shuffle_first: [3]}
  branches 1 2 3 4: {gs_fem: true, gs_fem_branches: [pointwise, dilated, excitation, dilated]}
  branches 1 2 3 4*:
    {gs_fem: true, gs_fem_branches: [pointwise, dilated, excitation, dilated], gs_fem_shuffle_first: [4]}
