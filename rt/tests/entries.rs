//! Entries that take care over calling conventions, and the names of those that are missing.

mod common;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use common::parallel;
use rvjit_rt::{atomic_symbol, symbol, unsupported};

/// Forks with a counter and the given words, and has each thread check what it receives.
macro_rules! check_captures {
    ($($name:ident = $value:literal),*) => {{
        extern "C" fn outlined(_: &i32, _: &i32, arrived: &AtomicUsize $(, $name: usize)*) {
            let aligned = 0_u128;
            assert!((std::hint::black_box(&raw const aligned)).addr().is_multiple_of(16));
            $(assert_eq!($name, $value);)*
            arrived.fetch_add(1, Relaxed);
        }
        let arrived = AtomicUsize::new(0);
        let count = [0 $(, $value)*].len() as i32;
        call!(__kmpc_push_num_threads(.., 6));
        call!(__kmpc_fork_call(0_usize, count, outlined as *const (), &arrived $(, $value as usize)*));
        assert_eq!(arrived.into_inner(), 6);
    }};
}

#[test]
fn any_number_of_words_reaches_the_region() {
    check_captures!();
    check_captures!(a = 1, b = 2, c = 3);
    check_captures!(a = 1, b = 2, c = 3, d = 4);
    check_captures!(a = 1, b = 2, c = 3, d = 4, e = 5);
    check_captures!(a = 1, b = 2, c = 3, d = 4, e = 5, f = 6);
    check_captures!(a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11);
}

#[test]
fn atomic_calls_lose_no_update() {
    let (mut sum, mut bytes) = (0_f32, [0_i8; 2]);
    let (sum_address, bytes_address) = ((&raw mut sum).expose_provenance(), (&raw mut bytes).expose_provenance());
    call!(__kmpc_begin(..));
    parallel(4, |number| {
        for _ in 0..1000 {
            call!(__kmpc_atomic_float4_add(.., sum_address, 0.5_f32));
            call!(__kmpc_atomic_fixed1_sub(.., bytes_address + number as usize % 2, 1_i8));
        }
    });
    call!(__kmpc_end(0_usize));
    assert_eq!((sum, bytes), (2000.0, [-2000_i32 as i8; 2]));
}

#[test]
fn atomic_calls_capture_and_reverse() {
    let mut value = 4_i32;
    assert_eq!(call!(__kmpc_atomic_fixed4_sub_cpt_rev(.., &mut value, -4_i32, 1) -> i32), -8);
    assert_eq!(call!(__kmpc_atomic_fixed4_shr_cpt(.., &mut value, 1_i32, 0) -> i32), -8);
    assert_eq!(call!(__kmpc_atomic_fixed4u_shr_cpt(.., &mut value, 28_u32, 1) -> u32), 15);
    assert_eq!(call!(__kmpc_atomic_fixed4_swp(.., &mut value, 2_i32) -> i32), 15);
    assert_eq!(call!(__kmpc_atomic_fixed4_rd(.., &mut value) -> i32), 2);
}

#[test]
fn missing_entries_name_their_feature() {
    for (name, feature) in [
        ("__tgt_target_kernel", "offloading"),
        ("__kmpc_omp_target_task_alloc", "offloading"),
        ("omp_target_alloc", "offloading"),
        ("__kmpc_push_num_teams", "teams"),
        ("__kmpc_dist_for_static_init_4", "teams"),
        ("__kmpc_atomic_cmplx8_add", "atomic"),
        ("__kmpc_not_yet_invented", "OpenMP"),
    ] {
        assert_eq!(symbol(name).or(atomic_symbol(name)), None);
        assert!(unsupported(name).is_some_and(|named| named.contains(feature)), "{name}");
    }
}
