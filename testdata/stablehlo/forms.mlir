// The ops and spellings of the StableHLO specification that JAX's models leave out. XLA can run it.
// forms_generic.mlir is the same module as MLIR prints it in the generic form.
!pair = tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>
#sum = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
module @"all forms" attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%x: tensor<8x16xf32> loc("x"), %w: tensor<16x16xf32> {jax.buffer_donor = true}, %i: tensor<8xi32>,
      %image: tensor<8x4x8x8xf32>, %kernel: tensor<4x2x3x3xf32>, %scale: tensor<16xf32>)
      -> (tensor<8x16xf32> {jax.result_info = "sum"}, tensor<8x4x4x6xf32>, tensor<8x4xf32>, tensor<8x4xi32>, tensor<16xf32>,
          tensor<8xi32>, tensor<16x16xf32>, tensor<2x8x16xf32>, tensor<4x5xf32>, tensor<8x16xf32>) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %half = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %three = stablehlo.constant dense<3> : tensor<i32>
    %size = stablehlo.constant dense<[8, 16]> : tensor<2xi64>

    %inner = stablehlo.tuple %i : tuple<tensor<8xi32>>
    %both = stablehlo.tuple %x, %inner : !pair
    %passed = func.call @identity(%both) : (!pair) -> !pair
    %first = stablehlo.get_tuple_element %passed[0] : (!pair) -> tensor<8x16xf32>
    %second = stablehlo.get_tuple_element %passed[1] : (!pair) -> tuple<tensor<8xi32>>
    %indices = stablehlo.get_tuple_element %second[0] : (tuple<tensor<8xi32>>) -> tensor<8xi32>

    %dot = stablehlo.dot %first, %w, precision = [HIGHEST, HIGHEST] : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
    %general = stablehlo.dot_general %dot, %w, contracting_dims = [1] x [1], precision = [DEFAULT, DEFAULT],
        algorithm = <lhs_precision_type = f32, rhs_precision_type = f32, accumulation_type = f32, lhs_component_count = 1,
                     rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>
        : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
    %mapped = "stablehlo.map"(%general, %x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %product = stablehlo.multiply %a, %half : tensor<f32>
      %sum = stablehlo.add %product, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) {dimensions = array<i64: 0, 1>} : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    %clamped = stablehlo.clamp %zero, %mapped, %half : (tensor<f32>, tensor<8x16xf32>, tensor<f32>) -> tensor<8x16xf32>
    %squashed = stablehlo.logistic %clamped : tensor<8x16xf32>
    %squared = stablehlo.composite "my.square" %squashed {composite_attributes = {exact = true}, decomposition = @square}
        : (tensor<8x16xf32>) -> tensor<8x16xf32>

    %total = stablehlo.reduce(%x init: %zero) across dimensions = [0, 1] : (tensor<8x16xf32>, tensor<f32>) -> tensor<f32>
      reducer(%a: tensor<f32>, %b: tensor<f32>) {
        %sum = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %sum : tensor<f32>
      }
    %positive = stablehlo.compare GT, %total, %zero, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %chosen = "stablehlo.if"(%positive) ({
      stablehlo.return %squared : tensor<8x16xf32>
    }, {
      %negated = stablehlo.negate %squared : tensor<8x16xf32>
      stablehlo.return %negated : tensor<8x16xf32>
    }) : (tensor<i1>) -> tensor<8x16xf32>
    %count, %kept, %looped = stablehlo.while(%n = %one, %m = %w, %y = %chosen) : tensor<i32>, tensor<16x16xf32>, tensor<8x16xf32>
        attributes {mhlo.frontend_attributes = {note = "100% {kept}"}}
      cond {
        %more = stablehlo.compare LT, %n, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %next = stablehlo.add %n, %one : tensor<i32>
        %product = stablehlo.dot %y, %m : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
        stablehlo.return %next, %m, %product : tensor<i32>, tensor<16x16xf32>, tensor<8x16xf32>
      }
    %held:2 = stablehlo.optimization_barrier %looped, %kept : tensor<8x16xf32>, tensor<16x16xf32>
    %spread = stablehlo.dynamic_broadcast_in_dim %scale, %size, dims = [1] : (tensor<16xf32>, tensor<2xi64>) -> tensor<8x16xf32>
    %selected = stablehlo.select %positive, %held#0, %spread : tensor<i1>, tensor<8x16xf32>
    %shifted = chlo.broadcast_add %selected, %x : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    %rounded = stablehlo.reduce_precision %x, format = e8m20 : tensor<8x16xf32>
    %result = stablehlo.add %shifted, %rounded : tensor<8x16xf32> loc(callsite("f"("model.py":12:5) at "train.py":3:1))

    %features = stablehlo.convolution(%image, %kernel) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
        window = {stride = [2, 1], pad = [[1, 0], [0, 2]], rhs_dilate = [1, 2], reverse = [false, false]}
        {batch_group_count = 1 : i64, feature_group_count = 2 : i64}
        : (tensor<8x4x8x8xf32>, tensor<4x2x3x3xf32>) -> tensor<8x4x4x6xf32>
    %top, %where = chlo.top_k(%x, k = 4) : tensor<8x16xf32> -> (tensor<8x4xf32>, tensor<8x4xi32>)
    %normal:3 = "stablehlo.batch_norm_training"(%x, %scale, %scale) {epsilon = 1.0e-03 : f32, feature_index = 1 : i64}
        : (tensor<8x16xf32>, tensor<16xf32>, tensor<16xf32>) -> (tensor<8x16xf32>, tensor<16xf32>, tensor<16xf32>)
    %sorted = "stablehlo.sort"(%indices) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) : (tensor<8xi32>) -> tensor<8xi32>
    %added = "stablehlo.scatter"(%held#1, %indices, %x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) {scatter_dimension_numbers = #sum} : (tensor<16x16xf32>, tensor<8xi32>, tensor<8x16xf32>) -> tensor<16x16xf32>
    %stacked = stablehlo.broadcast %normal#0, sizes = [2] : (tensor<8x16xf32>) -> tensor<2x8x16xf32>
    %strided = stablehlo.slice %x [1:8:2, 2:16:3] : (tensor<8x16xf32>) -> tensor<4x5xf32>
    %columns = stablehlo.get_dimension_size %x, dim = 1 : (tensor<8x16xf32>) -> tensor<i32>
    %width = stablehlo.convert %columns : (tensor<i32>) -> tensor<f32>
    %filled = stablehlo.broadcast_in_dim %width, dims = [] : (tensor<f32>) -> tensor<8x16xf32>
    return %result, %features, %top, %where, %normal#2, %sorted, %added, %stacked, %strided, %filled
        : tensor<8x16xf32>, tensor<8x4x4x6xf32>, tensor<8x4xf32>, tensor<8x4xi32>, tensor<16xf32>, tensor<8xi32>,
          tensor<16x16xf32>, tensor<2x8x16xf32>, tensor<4x5xf32>, tensor<8x16xf32>
  }
  func.func private @identity(%both: !pair) -> !pair {
    return %both : !pair
  }
  func.func private @square(%x: tensor<8x16xf32>) -> tensor<8x16xf32> {
    %0 = stablehlo.multiply %x, %x : tensor<8x16xf32>
    return %0 : tensor<8x16xf32>
  }
}
