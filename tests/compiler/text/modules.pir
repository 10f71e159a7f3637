import @cell(%x: f32[n, 4], %s: sequence<f32[?]>) -> (%y: f32[2 * n], %z: i64[$0])
import @"scale#1"(%x: f32[n]) with(%alpha: f32[]) -> (%0 "y.1": f32[n]) as "com.example.Scale"

export func @main(%x: f32[n]) -> ("y") as "whole model" {
  %0: f32[] = constant [2.0]
  %1: f32[n] = call @"scale#1"(%x, %0)
  return %1
}

export func @same(%x: f32[n]) -> ("y") {
  return %x
}
