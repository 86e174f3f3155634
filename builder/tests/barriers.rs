//! The check of barriers passes every committed kernel, and refuses copies of a barrier or a shuffle.

#[path = "../src/barriers/mod.rs"]
mod barriers;

use std::fs;
use std::path::Path;

use barriers::{Scope, find_split};

const BARRIER: &str = "bar.sync 0;";
const SHUFFLE: &str = "shfl.sync.down.b32 %r8, %r9, 1, 31, -1;";
const FIRST_LANE: &str = "and.b32 %r2, %r1, 31; setp.ne.b32 %p1, %r2, 0;";

fn committed(path: &str) -> String {
    fs::read_to_string(Path::new("..").join(path)).unwrap()
}

/// Of a kernel that has its thread's number in `%r1`.
fn verdict(body: &str) -> Option<Scope> {
    let ptx = format!(
        ".func (.param .b32 result) declared();
        .visible .entry sound() {{ bar.sync 0; ret; }}
        .visible .entry tried(.param .b64 tried_param_0) {{
            .reg .b32 %r<10>;
            mov.u32 %r1, %tid.x; // bar.sync 0; }}
            {body}
            ret;
        }}"
    );
    let (name, scope) = find_split(&ptx)?;
    assert_eq!(name, "tried");
    Some(scope)
}

/// What jump threading makes of `if !p1 { .. } wait; if !p1 { .. }`.
fn copied(condition: &str, wait: &str) -> Option<Scope> {
    verdict(&format!(
        "{condition} @%p1 bra $OTHERS;
        st.shared.b32 [%r3], %r1; {wait} st.b32 [%rd1], %r1; bra.uni $END;
        $OTHERS: {wait}
        $END:"
    ))
}

#[test]
fn every_committed_kernel_passes() {
    let modules = fs::read_dir("../host/ptx").unwrap();
    let mut paths: Vec<_> = modules.map(|entry| entry.unwrap().path()).collect();
    assert!(paths.len() > 30);
    paths.push("../tests/probe/probe.ptx".into());
    for path in paths {
        let ptx = fs::read_to_string(&path).unwrap();
        assert_eq!(find_split(&ptx), None, "in {}", path.display());
    }
}

#[test]
fn a_copy_in_a_committed_kernel_is_found() {
    let ptx = committed("host/ptx/support.ptx");
    // The first lane's stores come last before a barrier's label. It now has its own, and skips that one.
    let at = ptx.find(":\n\tbar.sync \t0;").unwrap();
    let (before, after) = ptx.split_at(ptx[..at].rfind('\n').unwrap());
    let after = after.replacen("bar.sync \t0;", "bar.sync 0; $PAST:", 1);
    let threaded = format!("{before} bar.sync 0; bra.uni $PAST; {after}");
    assert_eq!(find_split(&threaded), Some(("fold", Scope::Block)));
}

#[test]
fn copies_of_whatever_waits_are_found() {
    for (wait, scope) in [
        (BARRIER, Some(Scope::Block)),
        ("barrier.sync.aligned 0;", Some(Scope::Block)),
        ("bar.red.or.pred %p2, 0, %p3;", Some(Scope::Block)),
        (SHUFFLE, Some(Scope::Warp)),
        ("vote.sync.ballot.b32 %r8, %p2, -1;", Some(Scope::Warp)),
        ("bar.warp.sync 0xffffffff;", Some(Scope::Warp)),
        // Only some threads wait at these.
        ("bar.sync 1, 64;", None),
        ("shfl.sync.down.b32 %r8, %r9, 1, 31, %r7;", None),
    ] {
        assert_eq!(copied(FIRST_LANE, wait), scope, "{wait}");
    }
}

#[test]
fn copies_matter_only_where_threads_part() {
    // What sets `%r2`, and whether that is known to differ in a block and in a warp.
    for (source, in_block, in_warp) in [
        ("mov.u32 %r2, %laneid;", true, true),
        ("mov.b32 %r2, %r1;", true, true),
        (
            "and.b32 %r3, %r1, 31; ld.shared.v2.b32 {%r4, %r2}, [%r3+8];",
            true,
            true,
        ),
        ("shr.u32 %r3, %r1, 5; and.b32 %r2, %r3, 1;", true, false),
        ("and.b32 %r2, %r1, -32;", true, false),
        ("atom.shared.add.u32 %r2, [%r3], 1;", true, false),
        (
            "setp.eq.b32 %p2, %r1, 0; vote.sync.ballot.b32 %r2, %p2, -1;",
            true,
            false,
        ),
        (
            "setp.eq.b32 %p2, %r1, 0; bar.red.popc.u32 %r2, 0, %p2;",
            false,
            false,
        ),
        ("mov.u32 %r2, %ctaid.x;", false, false),
        (
            "ld.param.b32 %r2, [tried_param_0]; st.shared.b32 [%r2], %r1;",
            false,
            false,
        ),
        (
            "{ .reg .b32 t; mov.b32 t, %r1; } { .reg .b32 t; mov.b32 t, 1; mov.b32 %r2, t; }",
            false,
            false,
        ),
    ] {
        let condition = format!("{source} setp.ne.b32 %p1, %r2, 0;");
        let found = [BARRIER, SHUFFLE].map(|wait| copied(&condition, wait).is_some());
        assert_eq!(found, [in_block, in_warp], "{source}");
    }
}

#[test]
fn threads_may_part_if_they_meet_again_or_leave() {
    for (shape, is_split) in [
        ("@%p1 bra A; st.b32 [%rd1], %r1; A: WAIT", false),
        ("A: add.s32 %r5, %r5, 1; @%p1 bra A; WAIT", false),
        ("@%p1 ret; A: WAIT @%p9 bra A; WAIT", false),
        ("@%p1 bra A; @%p9 bra B; trap; A: WAIT B:", false),
        ("{ @%p1 bra A; A: } WAIT { @%p1 bra A; A: } WAIT", false),
        ("@!%p1 bra A; WAIT A: WAIT", true),
        ("A: WAIT @%p1 bra A; WAIT", true),
        ("@%p1 bra A; @%p9 bra A; WAIT ret; A: WAIT", true),
        (
            "T: .branchtargets A, B; brx.idx %r2, T; A: WAIT ret; B: WAIT",
            true,
        ),
    ] {
        for wait in [BARRIER, SHUFFLE] {
            let body = format!("{FIRST_LANE} {}", shape.replace("WAIT", wait));
            assert_eq!(verdict(&body).is_some(), is_split, "{body}");
        }
    }
}
