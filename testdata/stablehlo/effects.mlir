// Tokens, tuples at the edges, quantized types, called computations and resources. It is valid, but not to be run.
!quantized = !quant.uniform<i8<-127:127>:f32:1, {0.5, 0.25:1}>
module {
  sdy.mesh @mesh = <[]>
  func.func @main(%arguments: tuple<tensor<8x8xf32>, tensor<8x2xf32>>, %token: !stablehlo.token)
      -> (tuple<tensor<8x8xf32>, tensor<8x2xf32>>, !stablehlo.token) attributes {tf.entry_function = {inputs = "a,b"}} {
    %x = stablehlo.get_tuple_element %arguments[0] : (tuple<tensor<8x8xf32>, tensor<8x2xf32>>) -> tensor<8x8xf32>
    %y = stablehlo.get_tuple_element %arguments[1] : (tuple<tensor<8x8xf32>, tensor<8x2xf32>>) -> tensor<8x2xf32>
    %fresh = stablehlo.create_token : !stablehlo.token
    %joined = stablehlo.after_all %token, %fresh : !stablehlo.token
    %fed:2 = "stablehlo.infeed"(%joined) {infeed_config = ""} : (!stablehlo.token) -> (tensor<8x8xf32>, !stablehlo.token)
    %sent = "stablehlo.outfeed"(%x, %fed#1) {outfeed_config = ""} : (tensor<8x8xf32>, !stablehlo.token) -> !stablehlo.token
    %packed = stablehlo.tuple %x, %fed#0 : tuple<tensor<8x8xf32>, tensor<8x8xf32>>
    %answer = stablehlo.custom_call @kernel(%packed) {called_computations = [@outer], has_side_effect = true}
        : (tuple<tensor<8x8xf32>, tensor<8x8xf32>>) -> tuple<tensor<8x8xf32>, tuple<>>
    %z = stablehlo.get_tuple_element %answer[0] : (tuple<tensor<8x8xf32>, tuple<>>) -> tensor<8x8xf32>
    %low = stablehlo.constant dense<0.0> : tensor<f32>
    %high = stablehlo.constant dense<1.0> : tensor<f32>
    %size = stablehlo.constant dense<8> : tensor<2xi64>
    %noise = stablehlo.rng %low, %high, %size, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<2xi64>) -> tensor<8x8xf32>
    %noisy = stablehlo.add %z, %noise : tensor<8x8xf32>
    %named = sdy.named_computation<"twice">(%noisy) (%argument: tensor<8x8xf32>) {
      %twice = stablehlo.add %argument, %argument : tensor<8x8xf32>
      sdy.return %twice : tensor<8x8xf32>
    } : (tensor<8x8xf32>) -> tensor<8x8xf32>
    %free = sdy.sharding_constraint %named <@mesh, [{}, {}]> : tensor<8x8xf32>
    sdy.sharding_group %free group_id=0 : tensor<8x8xf32>
    %small = stablehlo.uniform_quantize %y : (tensor<8x2xf32>) -> tensor<8x2x!quantized>
    %fenced = stablehlo.optimization_barrier %small : tensor<8x2x!quantized>
    %large = stablehlo.uniform_dequantize %fenced : (tensor<8x2x!quantized>) -> tensor<8x2xf32>
    %table = stablehlo.constant dense_resource<table> : tensor<2xf32>
    %rows = stablehlo.broadcast_in_dim %table, dims = [1] : (tensor<2xf32>) -> tensor<8x2xf32>
    %scaled = stablehlo.multiply %large, %rows : tensor<8x2xf32>
    stablehlo.optimization_barrier()
    %results = stablehlo.tuple %free, %scaled : tuple<tensor<8x8xf32>, tensor<8x2xf32>>
    return %results, %sent : tuple<tensor<8x8xf32>, tensor<8x2xf32>>, !stablehlo.token
  }
  func.func private @outer(%a: tensor<f32>) -> tensor<f32> {
    %0 = call @"inner one"(%a) : (tensor<f32>) -> tensor<f32>
    return %0 : tensor<f32>
  }
  func.func private @"inner one"(%a: tensor<f32>) -> tensor<f32> {
    return %a : tensor<f32>
  }
  func.func private @unused() {
    return
  }
  func.func private @declared(tensor<f32>) -> tensor<f32>
}
{-#
  dialect_resources: {
    builtin: {
      table: "0x040000000000803F00000040"
    }
  }
#-}
