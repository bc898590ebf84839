// Scans and reductions within runs of equal keys. The ends of the runs are marked first, so the
// scan never looks at a key, and may overwrite them.
#pragma once

#include <mekc/spread/select.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

/// Sums up a stretch of items.
template <class Value>
struct Stretch {
  Value value;     ///< Of the items since the last run began.
  unsigned starts; ///< How many runs begin in it.
};

template <class Value, class Iterator>
struct ReadStretch {
  __device__ Stretch<Value> operator()(Index at) {
    const Value value = values[at];
    return {value, at == 0 || ends(at - 1)};
  }
  Iterator values;
  Marks ends;
};

template <class Value, class Op>
struct JoinStretches {
  __device__ Stretch<Value> operator()(const Stretch<Value>& left, const Stretch<Value>& right) {
    // An operator may take its operands by plain reference.
    Value earlier = left.value, later = right.value;
    return {right.starts ? later : Value(op(earlier, later)), left.starts + right.starts};
  }
  Op op;
};

/// Makes a sink of values start anew in each run.
template <class Value, class Sink>
struct WithinRuns {
  __device__ void operator()(Index at, Prefixes<Stretch<Value>> prefixes) {
    const bool is_first =
        prefixes.is_first || prefixes.inclusive.starts != prefixes.exclusive.starts;
    sink(at, Prefixes<Value>{is_first, prefixes.exclusive.value, prefixes.inclusive.value});
  }
  Sink sink;
};

template <class Value, class Iterator, class Op, class Sink>
void scan_runs(Call& call, const Marks& ends, Iterator values, Op op, Sink sink) {
  scan<Stretch<Value>>(call, ends.chunks, ReadStretch<Value, Iterator>{values, ends},
                       JoinStretches<Value, Op>{op}, sink);
}

template <class Value>
struct StageTotal {
  __device__ void operator()(Index at, Prefixes<Stretch<Value>> prefixes) const {
    if (!ends(at)) return;
    const unsigned earlier_runs = places.starts[blockIdx.x];
    places.store(staged, prefixes.inclusive.starts - 1 - earlier_runs, prefixes.inclusive.value);
  }
  Marks ends;
  Places places;
  Value* staged;
};

/// As in CUB and Thrust, a run is named by its last key.
template <class Key, class Value, class Offset, class Keys, class Values, class KeysOut,
          class ValuesOut, class CountOut, class Equal, class Op>
void reduce_by_key(Call& call, Index count, Keys keys, Values values, KeysOut keys_out,
                   ValuesOut values_out, CountOut count_out, Equal equal, Op op) {
  const Marks ends = mark_edges<Edge::last, Key>(call, count, keys, equal);
  const Selection<Key> names(call, ends, keys);
  Value* const totals = call.scratch<Value>(count);
  scan_runs<Value>(call, ends, values, op, StageTotal<Value>{ends, names.places, totals});
  names.deliver_to(keys_out);
  deliver(call, names.places, totals, values_out);
  deliver_count<Offset>(call, names.places, count_out);
}

} // namespace detail::spread
CUB_NAMESPACE_END
