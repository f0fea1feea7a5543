module @three_dots {
  func.func public @main(%a: tensor<64x256xf32>, %b: tensor<64x256xf32>, %c: tensor<64x256xf32>, %u: tensor<256x64xf32>, %v: tensor<256x64xf32>, %w: tensor<256x64xf32>) -> tensor<64x64xf32> {
    %au = stablehlo.dot_general %a, %u, contracting_dims = [1] x [0] : (tensor<64x256xf32>, tensor<256x64xf32>) -> tensor<64x64xf32>
    %bv = stablehlo.dot_general %b, %v, contracting_dims = [1] x [0] : (tensor<64x256xf32>, tensor<256x64xf32>) -> tensor<64x64xf32>
    %cw = stablehlo.dot_general %c, %w, contracting_dims = [1] x [0] : (tensor<64x256xf32>, tensor<256x64xf32>) -> tensor<64x64xf32>
    %two = stablehlo.add %au, %bv : tensor<64x64xf32>
    %sum = stablehlo.add %two, %cw : tensor<64x64xf32>
    return %sum : tensor<64x64xf32>
  }
}
