func @main(%items: sequence<f32[?, 2]>, %maybe: optional<f32[2]>, %any: f32[...], %few: f32[...{1, 2}]) -> ("y") {
  count = list_size %items
  has = present %maybe
  axes = rank %any
  %0: i64[axes] = shape %any
  %1: f32[rows, 2] = list_get %items, count - 1
  %2: sequence<f32[?, 2]> = list %1, %1
  %3: sequence<f32[?, 2]> = list_insert %2, %1, has
  %4: sequence<f32[?, 2]> = list_erase %3, 0
  %5: optional<f32[2]> = none
  %6: f32[2] = convert %maybe
  return %4
}
