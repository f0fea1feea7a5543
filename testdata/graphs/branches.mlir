module @branches {
  func.func public @main(%p: tensor<i1>, %q: tensor<i1>, %a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
    %outer = "stablehlo.if"(%p) ({
      %inner = "stablehlo.if"(%q) ({
        %first = stablehlo.add %a, %b : tensor<64x64xf32>
        stablehlo.return %first : tensor<64x64xf32>
      }, {
        %second = stablehlo.tanh %a : tensor<64x64xf32>
        stablehlo.return %second : tensor<64x64xf32>
      }) : (tensor<i1>) -> tensor<64x64xf32>
      stablehlo.return %inner : tensor<64x64xf32>
    }, {
      %third = stablehlo.negate %a : tensor<64x64xf32>
      stablehlo.return %third : tensor<64x64xf32>
    }) : (tensor<i1>) -> tensor<64x64xf32>
    %result = stablehlo.abs %outer : tensor<64x64xf32>
    return %result : tensor<64x64xf32>
  }
}
