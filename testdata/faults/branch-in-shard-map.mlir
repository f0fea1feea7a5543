module @m attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["x"=4]>
  func.func public @main(%a: tensor<16384x4096xf32>, %p: tensor<i32>) -> tensor<16384x4096xf32> {
    %0 = sdy.manual_computation(%a, %p) in_shardings=[<@mesh, [{"x"}, {}]>, <@mesh, []>] out_shardings=[<@mesh, [{"x"}, {}]>] manual_axes={"x"} (%b: tensor<4096x4096xf32>, %q: tensor<i32>) {
      %r = "stablehlo.case"(%q) ({
        %d = stablehlo.dot_general %b, %b, contracting_dims = [1] x [0] : (tensor<4096x4096xf32>, tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
        stablehlo.return %d : tensor<4096x4096xf32>
      }, {
        stablehlo.return %b : tensor<4096x4096xf32>
      }) : (tensor<i32>) -> tensor<4096x4096xf32>
      sdy.return %r : tensor<4096x4096xf32>
    } : (tensor<16384x4096xf32>, tensor<i32>) -> tensor<16384x4096xf32>
    return %0 : tensor<16384x4096xf32>
  }
}
