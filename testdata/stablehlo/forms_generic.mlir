"builtin.module"() <{sym_name = "all forms"}> ({
  "func.func"() <{arg_attrs = [{}, {jax.buffer_donor = true}, {}, {}, {}, {}], function_type = (tensor<8x16xf32>, tensor<16x16xf32>, tensor<8xi32>, tensor<8x4x8x8xf32>, tensor<4x2x3x3xf32>, tensor<16xf32>) -> (tensor<8x16xf32>, tensor<8x4x4x6xf32>, tensor<8x4xf32>, tensor<8x4xi32>, tensor<16xf32>, tensor<8xi32>, tensor<16x16xf32>, tensor<2x8x16xf32>, tensor<4x5xf32>, tensor<8x16xf32>), res_attrs = [{jax.result_info = "sum"}, {}, {}, {}, {}, {}, {}, {}, {}, {}], sym_name = "main", sym_visibility = "public"}> ({
  ^bb0(%arg2: tensor<8x16xf32>, %arg3: tensor<16x16xf32>, %arg4: tensor<8xi32>, %arg5: tensor<8x4x8x8xf32>, %arg6: tensor<4x2x3x3xf32>, %arg7: tensor<16xf32>):
    %1 = "stablehlo.constant"() <{value = dense<0.000000e+00> : tensor<f32>}> : () -> tensor<f32>
    %2 = "stablehlo.constant"() <{value = dense<5.000000e-01> : tensor<f32>}> : () -> tensor<f32>
    %3 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %4 = "stablehlo.constant"() <{value = dense<3> : tensor<i32>}> : () -> tensor<i32>
    %5 = "stablehlo.constant"() <{value = dense<[8, 16]> : tensor<2xi64>}> : () -> tensor<2xi64>
    %6 = "stablehlo.tuple"(%arg4) : (tensor<8xi32>) -> tuple<tensor<8xi32>>
    %7 = "stablehlo.tuple"(%arg2, %6) : (tensor<8x16xf32>, tuple<tensor<8xi32>>) -> tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>
    %8 = "func.call"(%7) <{callee = @identity}> : (tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>) -> tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>
    %9 = "stablehlo.get_tuple_element"(%8) <{index = 0 : i32}> : (tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>) -> tensor<8x16xf32>
    %10 = "stablehlo.get_tuple_element"(%8) <{index = 1 : i32}> : (tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>) -> tuple<tensor<8xi32>>
    %11 = "stablehlo.get_tuple_element"(%10) <{index = 0 : i32}> : (tuple<tensor<8xi32>>) -> tensor<8xi32>
    %12 = "stablehlo.dot"(%9, %arg3) <{precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]}> : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
    %13 = "stablehlo.dot_general"(%12, %arg3) <{algorithm = #stablehlo.dot_algorithm<lhs_precision_type = f32, rhs_precision_type = f32, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>, dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]}> : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
    %14 = "stablehlo.map"(%13, %arg2) <{dimensions = array<i64: 0, 1>}> ({
    ^bb0(%arg20: tensor<f32>, %arg21: tensor<f32>):
      %45 = "stablehlo.multiply"(%arg20, %2) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      %46 = "stablehlo.add"(%45, %arg21) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%46) : (tensor<f32>) -> ()
    }) : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    %15 = "stablehlo.clamp"(%1, %14, %2) : (tensor<f32>, tensor<8x16xf32>, tensor<f32>) -> tensor<8x16xf32>
    %16 = "stablehlo.logistic"(%15) : (tensor<8x16xf32>) -> tensor<8x16xf32>
    %17 = "stablehlo.composite"(%16) <{composite_attributes = {exact = true}, decomposition = @square, name = "my.square"}> : (tensor<8x16xf32>) -> tensor<8x16xf32>
    %18 = "stablehlo.reduce"(%arg2, %1) <{dimensions = array<i64: 0, 1>}> ({
    ^bb0(%arg18: tensor<f32>, %arg19: tensor<f32>):
      %44 = "stablehlo.add"(%arg18, %arg19) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%44) : (tensor<f32>) -> ()
    }) : (tensor<8x16xf32>, tensor<f32>) -> tensor<f32>
    %19 = "stablehlo.compare"(%18, %1) <{compare_type = #stablehlo<comparison_type TOTALORDER>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %20 = "stablehlo.if"(%19) ({
      "stablehlo.return"(%17) : (tensor<8x16xf32>) -> ()
    }, {
      %43 = "stablehlo.negate"(%17) : (tensor<8x16xf32>) -> tensor<8x16xf32>
      "stablehlo.return"(%43) : (tensor<8x16xf32>) -> ()
    }) : (tensor<i1>) -> tensor<8x16xf32>
    %21:3 = "stablehlo.while"(%3, %arg3, %20) ({
    ^bb0(%arg15: tensor<i32>, %arg16: tensor<16x16xf32>, %arg17: tensor<8x16xf32>):
      %42 = "stablehlo.compare"(%arg15, %4) <{comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "stablehlo.return"(%42) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg12: tensor<i32>, %arg13: tensor<16x16xf32>, %arg14: tensor<8x16xf32>):
      %40 = "stablehlo.add"(%arg12, %3) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %41 = "stablehlo.dot"(%arg14, %arg13) : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
      "stablehlo.return"(%40, %arg13, %41) : (tensor<i32>, tensor<16x16xf32>, tensor<8x16xf32>) -> ()
    }) {mhlo.frontend_attributes = {note = "100% {kept}"}} : (tensor<i32>, tensor<16x16xf32>, tensor<8x16xf32>) -> (tensor<i32>, tensor<16x16xf32>, tensor<8x16xf32>)
    %22:2 = "stablehlo.optimization_barrier"(%21#2, %21#1) : (tensor<8x16xf32>, tensor<16x16xf32>) -> (tensor<8x16xf32>, tensor<16x16xf32>)
    %23 = "stablehlo.dynamic_broadcast_in_dim"(%arg7, %5) <{broadcast_dimensions = array<i64: 1>}> : (tensor<16xf32>, tensor<2xi64>) -> tensor<8x16xf32>
    %24 = "stablehlo.select"(%19, %22#0, %23) : (tensor<i1>, tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    %25 = "chlo.broadcast_add"(%24, %arg2) : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    %26 = "stablehlo.reduce_precision"(%arg2) <{exponent_bits = 8 : i32, mantissa_bits = 20 : i32}> : (tensor<8x16xf32>) -> tensor<8x16xf32>
    %27 = "stablehlo.add"(%25, %26) : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    %28 = "stablehlo.convolution"(%arg5, %arg6) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]>, feature_group_count = 2 : i64, padding = dense<[[1, 0], [0, 2]]> : tensor<2x2xi64>, rhs_dilation = array<i64: 1, 2>, window_reversal = array<i1: false, false>, window_strides = array<i64: 2, 1>}> : (tensor<8x4x8x8xf32>, tensor<4x2x3x3xf32>) -> tensor<8x4x4x6xf32>
    %29:2 = "chlo.top_k"(%arg2) <{k = 4 : i64}> : (tensor<8x16xf32>) -> (tensor<8x4xf32>, tensor<8x4xi32>)
    %30:3 = "stablehlo.batch_norm_training"(%arg2, %arg7, %arg7) <{epsilon = 1.000000e-03 : f32, feature_index = 1 : i64}> : (tensor<8x16xf32>, tensor<16xf32>, tensor<16xf32>) -> (tensor<8x16xf32>, tensor<16xf32>, tensor<16xf32>)
    %31 = "stablehlo.sort"(%11) ({
    ^bb0(%arg10: tensor<i32>, %arg11: tensor<i32>):
      %39 = "stablehlo.compare"(%arg10, %arg11) <{comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "stablehlo.return"(%39) : (tensor<i1>) -> ()
    }) : (tensor<8xi32>) -> tensor<8xi32>
    %32 = "stablehlo.scatter"(%22#1, %11, %arg2) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%arg8: tensor<f32>, %arg9: tensor<f32>):
      %38 = "stablehlo.add"(%arg8, %arg9) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%38) : (tensor<f32>) -> ()
    }) : (tensor<16x16xf32>, tensor<8xi32>, tensor<8x16xf32>) -> tensor<16x16xf32>
    %33 = "stablehlo.broadcast"(%30#0) <{broadcast_sizes = array<i64: 2>}> : (tensor<8x16xf32>) -> tensor<2x8x16xf32>
    %34 = "stablehlo.slice"(%arg2) <{limit_indices = array<i64: 8, 16>, start_indices = array<i64: 1, 2>, strides = array<i64: 2, 3>}> : (tensor<8x16xf32>) -> tensor<4x5xf32>
    %35 = "stablehlo.get_dimension_size"(%arg2) <{dimension = 1 : i64}> : (tensor<8x16xf32>) -> tensor<i32>
    %36 = "stablehlo.convert"(%35) : (tensor<i32>) -> tensor<f32>
    %37 = "stablehlo.broadcast_in_dim"(%36) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<8x16xf32>
    "func.return"(%27, %28, %29#0, %29#1, %30#2, %31, %32, %33, %34, %37) : (tensor<8x16xf32>, tensor<8x4x4x6xf32>, tensor<8x4xf32>, tensor<8x4xi32>, tensor<16xf32>, tensor<8xi32>, tensor<16x16xf32>, tensor<2x8x16xf32>, tensor<4x5xf32>, tensor<8x16xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>) -> tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>, sym_name = "identity", sym_visibility = "private"}> ({
  ^bb0(%arg1: tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>):
    "func.return"(%arg1) : (tuple<tensor<8x16xf32>, tuple<tensor<8xi32>>>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<8x16xf32>) -> tensor<8x16xf32>, sym_name = "square", sym_visibility = "private"}> ({
  ^bb0(%arg0: tensor<8x16xf32>):
    %0 = "stablehlo.multiply"(%arg0, %arg0) : (tensor<8x16xf32>, tensor<8x16xf32>) -> tensor<8x16xf32>
    "func.return"(%0) : (tensor<8x16xf32>) -> ()
  }) : () -> ()
}) {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} : () -> ()
