use std::thread;

use gridlift_kernel::{Op, Type, Value};

use super::*;

/// Room for the blocks of two of [`answer`]'s kernels.
const TWO_BLOCKS: usize = 40 << 10;

/// A kernel that puts `value` in its first argument slot.
fn answer(value: u64) -> Kernel {
    let ops = vec![Op::Const(value), Op::SetArgument(0, Value(0))];
    Kernel { ops, types: vec![Type::I64; 2], ..Kernel::default() }
}

fn build(cache: &Cache, values: &[u64]) -> Functions {
    let kernels: Vec<_> = values.iter().copied().map(answer).collect();
    cache.compile(&kernels.iter().collect::<Vec<_>>(), Vectors::Portable).unwrap()
}

fn call(functions: &Functions, position: usize) -> u64 {
    let mut slot = 0;
    // SAFETY: the kernel has no loops and no buffers, and writes this one slot.
    unsafe { functions.entry(position)(&raw mut slot, std::ptr::null(), 0) };
    slot
}

fn counts(cache: &Cache) -> [u64; 3] {
    let Statistics { hits, misses, evictions, .. } = cache.statistics();
    [hits, misses, evictions]
}

#[test]
fn only_unknown_kernels_are_compiled() {
    let cache = Cache::new(1 << 20);
    drop(build(&cache, &[1, 2]));
    let mixed = build(&cache, &[3, 2, 4, 1, 3]);
    assert_eq!([0, 1, 2, 3, 4].map(|position| call(&mixed, position)), [3, 2, 4, 1, 3]);
    assert_eq!(counts(&cache), [2, 5, 0]);
}

#[test]
fn code_for_other_vectors_is_other_code() {
    let cache = Cache::new(1 << 20);
    let all = [Vectors::Portable, Vectors::Avx2, Vectors::Avx512];
    let made = all.into_iter().filter(|&vectors| cache.compile(&[&answer(1)], vectors).is_ok()).count();
    assert_eq!(made, all.into_iter().filter(|vectors| vectors.are_available()).count());
    assert_eq!(counts(&cache), [0, 3, 0]);
}

#[test]
fn the_least_recently_used_goes_first() {
    let cache = Cache::new(TWO_BLOCKS);
    for value in [1, 2, 1, 3, 1] {
        build(&cache, &[value]);
    }
    assert_eq!(counts(&cache), [2, 3, 1]);
    build(&cache, &[2]);
    assert_eq!(counts(&cache), [2, 4, 2]);
}

#[test]
fn evicted_code_is_freed_once_nothing_uses_it() {
    let cache = Cache::new(TWO_BLOCKS);
    let held = build(&cache, &[0]);
    let code: Vec<_> = (1..50).map(|value| Arc::downgrade(&build(&cache, &[value]).0[0].code)).collect();
    assert_eq!(code.iter().filter(|code| code.strong_count() > 0).count(), 2);
    assert!(cache.statistics().bytes <= TWO_BLOCKS);

    assert_eq!(call(&held, 0), 0);
    assert_eq!(Arc::strong_count(&held.0[0].code), 1);
}

#[test]
fn a_program_larger_than_the_cache_evicts_nothing() {
    let cache = Cache::new(TWO_BLOCKS);
    build(&cache, &[0]);
    assert_eq!(call(&build(&cache, &(1..200).collect::<Vec<_>>()), 198), 199);
    build(&cache, &[0]);
    assert_eq!(counts(&cache), [1, 200, 0]);
}

#[test]
fn threads_that_race_and_evict_get_the_right_code() {
    let cache = Cache::new(TWO_BLOCKS);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for value in (0..5).cycle().take(40) {
                    assert_eq!(call(&build(&cache, &[value, value + 1]), 1), value + 1);
                }
            });
        }
    });
    let Statistics { hits, misses, bytes, .. } = cache.statistics();
    assert!(hits + misses == 320 && bytes <= TWO_BLOCKS);
}
