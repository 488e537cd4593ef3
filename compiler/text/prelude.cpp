#include "compiler/text/prelude.h"

namespace relay::compiler::text {
namespace {

constexpr std::string_view kPrelude = R"relay(
type List[A] { Cons(A, List[A]), Nil }
type Option[A] { Some(A), None }
type Tree[A] { Rose(A, List[Tree[A]]) }

def @id[A](%value: A) -> A { %value }

def @compose[A, B, C](%outer: fn(B) -> C, %inner: fn(A) -> B) -> fn(A) -> C {
  fn(%value: A) -> C { %outer(%inner(%value)) }
}

def @flip[A, B, C](%f: fn(A, B) -> C) -> fn(B, A) -> C {
  fn(%second: B, %first: A) -> C { %f(%first, %second) }
}

def @iterate[A](%f: fn(A) -> A, %times: int32) -> fn(A) -> A {
  let %repeat = fn(%left: int32, %value: A) -> A {
    if (%left > 0) { %repeat(%left - 1, %f(%value)) } else { %value }
  };
  fn(%start: A) -> A { %repeat(%times, %start) }
}

def @hd[A](%list: List[A]) -> A {
  match (%list) { Cons(%head, _) => %head, Nil => fail("the list is empty, so it has no head") }
}

def @tl[A](%list: List[A]) -> List[A] {
  match (%list) { Cons(_, %tail) => %tail, Nil => fail("the list is empty, so it has no tail") }
}

// The VM has instructions that must do just what @nth and @update do.
def @nth[A](%list: List[A], %index: int32) -> A {
  let %walk = fn(%rest: List[A], %left: int32) -> A {
    match (%rest) {
      Cons(%head, %tail) => if (%left == 0) { %head } else { %walk(%tail, %left - 1) },
      Nil => {
        dim index = integer_from(%index);
        dim length = integer_from(%index - %left);
        fail("the index is outside the list: it is ", index, ", and the length is ", length)
      },
    }
  };
  %walk(%list, %index)
}

def @update[A](%list: List[A], %index: int32, %value: A) -> List[A] {
  let %walk = fn(%rest: List[A], %left: int32) -> List[A] {
    match (%rest) {
      Cons(%head, %tail) => if (%left == 0) { Cons(%value, %tail) } else { Cons(%head, %walk(%tail, %left - 1)) },
      Nil => {
        dim index = integer_from(%index);
        dim length = integer_from(%index - %left);
        fail("the index is outside the list: it is ", index, ", and the length is ", length)
      },
    }
  };
  %walk(%list, %index)
}

def @length[A](%list: List[A]) -> int32 { @_count_onto(0, %list) }

def @_count_onto[A](%count: int32, %list: List[A]) -> int32 {
  match (%list) { Nil => %count, Cons(_, %tail) => @_count_onto(%count + 1, %tail) }
}

def @sum(%list: List[int32]) -> int32 { @_add_onto(0, %list) }

def @_add_onto(%total: int32, %list: List[int32]) -> int32 {
  match (%list) { Nil => %total, Cons(%head, %tail) => @_add_onto(%total + %head, %tail) }
}

def @rev[A](%list: List[A]) -> List[A] { @_reverse_onto(Nil, %list) }

def @_reverse_onto[A](%done: List[A], %list: List[A]) -> List[A] {
  match (%list) { Nil => %done, Cons(%head, %tail) => @_reverse_onto(Cons(%head, %done), %tail) }
}

def @concat[A](%front: List[A], %back: List[A]) -> List[A] { @_reverse_onto(%back, @rev(%front)) }

def @zip[A, B](%left: List[A], %right: List[B]) -> List[(A, B)] {
  match (%left) {
    Nil => Nil,
    Cons(%a, %as) => match (%right) { Nil => Nil, Cons(%b, %bs) => Cons((%a, %b), @zip(%as, %bs)) },
  }
}

def @map[A, B](%f: fn(A) -> B, %list: List[A]) -> List[B] {
  match (%list) { Nil => Nil, Cons(%head, %tail) => Cons(%f(%head), @map(%f, %tail)) }
}

def @filter[A](%keep: fn(A) -> bool, %list: List[A]) -> List[A] {
  match (%list) {
    Nil => Nil,
    Cons(%head, %tail) => if (%keep(%head)) { Cons(%head, @filter(%keep, %tail)) } else { @filter(%keep, %tail) },
  }
}

def @foldl[S, A](%f: fn(S, A) -> S, %state: S, %list: List[A]) -> S {
  match (%list) { Nil => %state, Cons(%head, %tail) => @foldl(%f, %f(%state, %head), %tail) }
}

def @foldr[A, S](%f: fn(A, S) -> S, %state: S, %list: List[A]) -> S {
  @_fold_reversed(%f, %state, @rev(%list))
}

def @foldr1[A](%f: fn(A, A) -> A, %list: List[A]) -> A {
  match (@rev(%list)) {
    Cons(%last, %others) => @_fold_reversed(%f, %last, %others),
    Nil => fail("foldr1 needs a list that is not empty"),
  }
}

def @_fold_reversed[A, S](%f: fn(A, S) -> S, %state: S, %list: List[A]) -> S {
  match (%list) { Nil => %state, Cons(%head, %tail) => @_fold_reversed(%f, %f(%head, %state), %tail) }
}

// As in TVM, the results of map_accuml come out last first.
def @map_accuml[S, A, B](%f: fn(S, A) -> (S, B), %state: S, %list: List[A]) -> (S, List[B]) {
  @_accumulate_onto(%f, %state, Nil, %list)
}

def @map_accumr[S, A, B](%f: fn(S, A) -> (S, B), %state: S, %list: List[A]) -> (S, List[B]) {
  @_accumulate_onto(%f, %state, Nil, @rev(%list))
}

def @_accumulate_onto[S, A, B](%f: fn(S, A) -> (S, B), %state: S, %done: List[B], %list: List[A]) -> (S, List[B]) {
  match (%list) {
    Nil => (%state, %done),
    Cons(%head, %tail) => {
      let %step = %f(%state, %head);
      @_accumulate_onto(%f, %step.0, Cons(%step.1, %done), %tail)
    },
  }
}

def @unfoldl[S, A](%next: fn(S) -> Option[(S, A)], %state: S) -> List[A] { @_unfold_onto(%next, %state, Nil) }

def @unfoldr[S, A](%next: fn(S) -> Option[(S, A)], %state: S) -> List[A] { @rev(@unfoldl(%next, %state)) }

def @_unfold_onto[S, A](%next: fn(S) -> Option[(S, A)], %state: S, %done: List[A]) -> List[A] {
  match (%next(%state)) {
    None => %done,
    Some((%later, %value)) => @_unfold_onto(%next, %later, Cons(%value, %done)),
  }
}

def @tmap[A, B](%f: fn(A) -> B, %tree: Tree[A]) -> Tree[B] {
  match (%tree) {
    Rose(%value, %children) => Rose(%f(%value), @map(fn(%child: Tree[A]) -> Tree[B] { @tmap(%f, %child) }, %children)),
  }
}

def @size[A](%tree: Tree[A]) -> int32 { @_count_nodes_onto(0, Cons(%tree, Nil)) }

def @_count_nodes_onto[A](%count: int32, %trees: List[Tree[A]]) -> int32 {
  match (%trees) {
    Nil => %count,
    Cons(Rose(_, %children), %others) => @_count_nodes_onto(@_count_nodes_onto(%count + 1, %children), %others),
  }
}
)relay";

/// `$T` is the element type. A line that starts with a range of ranks is repeated for each: `$R` is the rank,
/// `$-` and `$+` are its neighbours, and `$?` is a shape of that rank.
constexpr std::string_view kTensorArrays = R"relay(
type tensor_$T_t {
  tensor_nil_$T,
0-6  tensor$R_$T(Tensor[$?, $T]),
}

def @tensor_take_$T(%tensor: tensor_$T_t, %from: int32, %to: int32) -> tensor_$T_t {
  let %rows = arange(%from, %to, 1, dtype="int32");
  match (%tensor) {
1-6    tensor$R_$T(%x) => tensor$R_$T(take(%x, %rows, axis=0)),
    _ => fail("tensor_take needs a tensor with at least one axis"),
  }
}

def @tensor_expand_dims_$T(%tensor: tensor_$T_t) -> tensor_$T_t {
  match (%tensor) {
0-5    tensor$R_$T(%x) => tensor$+_$T(expand_dims(%x, axis=0)),
    _ => fail("only a tensor with at most five axes can be given another, and an unwritten element is none"),
  }
}

def @tensor_concatenate_$T(%front: tensor_$T_t, %back: tensor_$T_t) -> tensor_$T_t {
  match (%front, %back) {
1-6    (tensor$R_$T(%a), tensor$R_$T(%b)) => tensor$R_$T(concatenate((%a, %b), axis=0)),
    _ => fail("only tensors with the same number of axes, at least one, can be concatenated"),
  }
}

def @tensor_array_$T(%count: int32) -> List[tensor_$T_t] {
  @iterate(fn(%array: List[tensor_$T_t]) { Cons(tensor_nil_$T, %array) }, %count)(Nil)
}

def @tensor_array_read_$T(%array: List[tensor_$T_t], %index: int32) -> tensor_$T_t { @nth(%array, %index) }

def @tensor_array_write_$T(%array: List[tensor_$T_t], %index: int32, %tensor: tensor_$T_t) -> List[tensor_$T_t] {
  @update(%array, %index, %tensor)
}

// Joining neighbours in rounds copies each element a logarithmic number of times.
def @tensor_array_concat_$T(%array: List[tensor_$T_t]) -> tensor_$T_t {
  let %join_pairs = fn(%done: List[tensor_$T_t], %rest: List[tensor_$T_t]) -> List[tensor_$T_t] {
    match (%rest) {
      Cons(%a, Cons(%b, %tail)) => %join_pairs(Cons(@tensor_concatenate_$T(%a, %b), %done), %tail),
      _ => @_reverse_onto(%rest, %done),
    }
  };
  match (%array) {
    Nil => tensor_nil_$T,
    Cons(%only, Nil) => %only,
    _ => @tensor_array_concat_$T(%join_pairs(Nil, %array)),
  }
}

def @tensor_array_stack_$T(%array: List[tensor_$T_t]) -> tensor_$T_t {
  @tensor_array_concat_$T(@map(@tensor_expand_dims_$T, %array))
}

def @tensor_array_gather_$T(%array: List[tensor_$T_t], %indices: Tensor[(?), int32]) -> tensor_$T_t {
  let %read = fn(%i: int32) -> tensor_$T_t { @nth(%array, take(%indices, %i)) };
  @tensor_array_stack_$T(@tensor_array_tabulate_$T(%read, ndarray_size(%indices, dtype="int32"), Nil))
}

def @tensor_array_scatter_$T(%array: List[tensor_$T_t], %indices: Tensor[(?), int32], %values: List[tensor_$T_t])
    -> List[tensor_$T_t] {
  let %count = ndarray_size(%indices, dtype="int32");
  let %write_from = fn(%i: int32, %done: List[tensor_$T_t], %rest: List[tensor_$T_t]) -> List[tensor_$T_t] {
    if (%i < %count) { %write_from(%i + 1, @update(%done, take(%indices, %i), @hd(%rest)), @tl(%rest)) } else { %done }
  };
  %write_from(0, %array, %values)
}

def @tensor_array_split_$T(%array: List[tensor_$T_t], %tensor: tensor_$T_t, %lengths: Tensor[(?), int32])
    -> List[tensor_$T_t] {
  let %count = ndarray_size(%lengths, dtype="int32");
  let %split_from = fn(%i: int32, %from: int32, %rest: List[tensor_$T_t]) -> List[tensor_$T_t] {
    if (%i < %count) {
      let %to = %from + take(%lengths, %i);
      Cons(@tensor_take_$T(%tensor, %from, %to), %split_from(%i + 1, %to, @tl(%rest)))
    } else {
      %rest
    }
  };
  %split_from(0, 0, %array)
}

def @tensor_array_tabulate_$T(%make: fn(int32) -> tensor_$T_t, %count: int32, %done: List[tensor_$T_t])
    -> List[tensor_$T_t] {
  if (%count > 0) { @tensor_array_tabulate_$T(%make, %count - 1, Cons(%make(%count - 1), %done)) } else { %done }
}

1-6def @tensor_array_unstack_tensor$R_$T(%x: Tensor[$?, $T]) -> List[tensor_$T_t] { @tensor_array_tabulate_$T(fn(%i: int32) { tensor$-_$T(take(%x, %i, axis=0)) }, take(shape_of(%x, dtype="int32"), 0), Nil) }
)relay";

void append_filled(std::string& text, std::string_view line, DType dtype, int rank) {
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] != '$') {
      text += line[i];
    } else if (const char key = line[++i]; key == 'T') {
      text += to_string(dtype);
    } else if (key == '?') {
      text += '(';
      for (int axis = 0; axis < rank; ++axis) text += axis > 0 ? ", ?" : "?";
      text += ')';
    } else {
      text += std::to_string(key == '+' ? rank + 1 : key == '-' ? rank - 1 : rank);
    }
  }
}

}  // namespace

std::string prelude_text() { return std::string(kPrelude); }

ListAccess list_access_of(std::string_view name) {
  if (name == "nth") return ListAccess::Read;
  return name == "update" ? ListAccess::Write : ListAccess::None;
}

std::string tensor_array_text(DType dtype) {
  std::string text;
  for (std::string_view rest = kTensorArrays; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n') + 1);
    rest.remove_prefix(line.size());
    if (line.find('-') != 1) {
      append_filled(text, line, dtype, 0);
      continue;
    }
    for (int rank = line[0] - '0'; rank <= line[2] - '0'; ++rank)
      append_filled(text, line.substr(3), dtype, rank);
  }
  return text;
}

std::optional<DType> tensor_array_dtype(std::string_view name) {
  if (!name.starts_with("tensor")) return std::nullopt;
  if (name.ends_with("_t")) name.remove_suffix(2);
  return parse_dtype(name.substr(name.rfind('_') + 1));
}

}  // namespace relay::compiler::text
