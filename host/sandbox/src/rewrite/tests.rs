use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Store};

use super::wiring::fuse;
use super::{Form, Outline, compile_with};

/// Libraries that share a memory, a table and globals, as dynamic linking has them. `late` comes between two of them.
fn linked(late: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
        (core module $main
            (memory (export "memory") 1)
            (table (export "table") 4 funcref)
            (global (export "base") i32 (i32.const 2))
            (global (export "address") (mut i32) (i32.const 16))
            (global (export "calls") (mut i32) (i32.const 0))
            (data (i32.const 16) "\01"))
        (core module $late
            (import "main" "table" (table 4 funcref))
            (import "main" "memory" (memory 1))
            (func $nine (result i32) (i32.const 9))
            {late})
        (core module $library
            (type $unused (func (param f64)))
            (type $number (func (result i32)))
            (import "main" "memory" (memory 1))
            (import "main" "table" (table 4 funcref))
            (import "main" "base" (global $base i32))
            (import "main" "address" (global $address (mut i32)))
            (import "main" "calls" (global $calls (mut i32)))
            (data (i32.const 16) "\05")
            (data $passive "\07")
            (elem (global.get $base) $seven)
            (func $seven (result i32) (memory.init $passive (i32.const 32) (i32.const 0) (i32.const 1))
                (i32.load8_u (i32.const 32)))
            (func (export "sum") (result i32)
                (global.set $calls (i32.add (global.get $calls) (i32.const 100)))
                (drop (ref.func $seven))
                (i32.add (global.get $calls)
                    (i32.add (i32.load8_u (global.get $address)) (call_indirect (type $number) (global.get $base))))))
        (core instance $main (instantiate $main))
        (core instance $late (instantiate $late (with "main" (instance $main))))
        (core instance $library (instantiate $library (with "main" (instance $main))))
        (func (export "sum") (result u32) (canon lift (core func $library "sum"))))"#
    );
    wat::parse_str(text).unwrap()
}

fn two_sums(component: &[u8]) -> [u32; 2] {
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let instance = Linker::new(&engine).instantiate(&mut store, &Component::new(&engine, component).unwrap()).unwrap();
    let sum = instance.get_typed_func::<(), (u32,)>(&mut store, "sum").unwrap();
    [(); 2].map(|()| sum.call(&mut store, ()).unwrap().0)
}

fn modules(component: &[u8]) -> usize {
    let payloads = wasmparser::Parser::new(0).parse_all(component);
    payloads.filter(|payload| matches!(payload, Ok(wasmparser::Payload::ModuleSection { .. }))).count()
}

#[test]
fn libraries_become_one_module_that_does_the_same() {
    let component = linked("(elem (i32.const 2) $nine)");
    let fused = fuse(&component, Form::Whole).unwrap();
    assert_eq!(modules(&fused), 1);
    assert_eq!(two_sums(&component), [112, 212]);
    assert_eq!(two_sums(&fused), [112, 212]);
}

#[test]
fn nothing_moves_ahead_of_code_that_runs_at_instantiation() {
    let component = linked("(func $start (i32.store8 (i32.const 16) (i32.const 50))) (start $start)");
    assert_eq!(compile_with(&component, Form::Whole, |rewritten| Ok(two_sums(rewritten))).unwrap(), [112, 212]);
}

/// `pick` doubles an even number, and has the host answer for an odd one. The host's function needs the memory, so it is
/// reached through a table that a later module fills, with `late` in it.
fn asking_the_host(late: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
        (import "ask" (func $ask (param "text" string) (result u32)))
        (core module $shim
            (table (export "table") 1 funcref)
            (func (export "ask") (param i32 i32) (result i32)
                (call_indirect (param i32 i32) (result i32) (local.get 0) (local.get 1) (i32.const 0))))
        (core module $main
            (import "shim" "ask" (func $ask (param i32 i32) (result i32)))
            (memory (export "memory") 1)
            (func (export "pick") (param i32) (result i32)
                (if (result i32) (i32.and (local.get 0) (i32.const 1))
                    (then (call $ask (i32.const 0) (i32.const 0)))
                    (else (i32.shl (local.get 0) (i32.const 1))))))
        (core module $late
            (import "" "table" (table 1 funcref))
            (import "" "ask" (func $ask (param i32 i32) (result i32)))
            (elem (i32.const 0) $ask)
            {late})
        (core instance $shim (instantiate $shim))
        (core instance $main (instantiate $main (with "shim" (instance $shim))))
        (core func $ask (canon lower (func $ask) (memory (core memory $main "memory"))))
        (core instance (instantiate $late
            (with "" (instance (export "table" (table $shim "table")) (export "ask" (func $ask))))))
        (func (export "pick") (param "n" u32) (result u32) (canon lift (core func $main "pick"))))"#
    );
    wat::parse_str(text).unwrap()
}

fn pick(component: &[u8], number: u32) -> Option<u32> {
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let mut linker = Linker::new(&engine);
    linker.root().func_wrap("ask", |_, _: (String,)| Ok((99u32,))).unwrap();
    let instance = linker.instantiate(&mut store, &Component::new(&engine, component).unwrap()).unwrap();
    let pick = instance.get_typed_func::<(u32,), (u32,)>(&mut store, "pick").unwrap();
    pick.call(&mut store, (number,)).ok().map(|(picked,)| picked)
}

#[test]
fn the_bare_form_is_one_module_that_traps_where_it_would_call_the_host() {
    let [whole, bare] = [Form::Whole, Form::Bare].map(|form| fuse(&asking_the_host(""), form).unwrap());
    assert_eq!([modules(&whole), modules(&bare)], [2, 1]);
    assert_eq!([pick(&whole, 4), pick(&whole, 5)], [Some(8), Some(99)]);
    assert_eq!([pick(&bare, 4), pick(&bare, 5)], [Some(8), None]);
}

/// `pick` calls that entry of a table with 10 and 3. `more` goes into the module.
fn with_a_table(more: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
        (core module $main
            (type $pair (func (param i32 i32) (result i32)))
            (type $alike (func (param i32 i32) (result i32)))
            (table 7 funcref)
            (func $add (type $pair) (i32.add (local.get 0) (local.get 1)))
            (func $less (type $alike) (i32.sub (local.get 0) (local.get 1)))
            (func $times (type $pair) (i32.mul (local.get 0) (local.get 1)))
            (func $other (result i32) (i32.const 1))
            (elem (i32.const 1) $add $other $less $add $add)
            (elem (i32.const 4) $times)
            (func (export "pick") (param i32) (result i32)
                (call_indirect (type $pair) (i32.const 10) (i32.const 3) (local.get 0)))
            {more})
        (core instance $main (instantiate $main))
        (func (export "pick") (param "n" u32) (result u32) (canon lift (core func $main "pick"))))"#
    );
    wat::parse_str(text).unwrap()
}

#[test]
fn indirect_calls_in_the_bare_form_go_and_trap_as_through_the_table() {
    let whole = with_a_table("");
    for component in [fuse(&whole, Form::Bare).unwrap(), whole] {
        let picked = [0, 1, 2, 3, 4, 5, 6, 7, u32::MAX].map(|entry| pick(&component, entry));
        assert_eq!(picked, [None, Some(13), None, Some(7), Some(30), Some(13), None, None, None]);
    }
}

#[test]
fn there_is_no_bare_form_if_a_table_can_change_or_is_huge() {
    for more in [
        "(func (table.set (i32.const 1) (ref.null func)))",
        "(func (drop (table.grow (ref.null func) (i32.const 1))))",
        "(table 1000000 funcref)",
    ] {
        assert!(fuse(&with_a_table(more), Form::Bare).is_none(), "{more}");
    }
}

#[test]
fn there_is_no_bare_form_if_a_module_that_stays_apart_could_call_the_host() {
    assert!(compile_with(&asking_the_host("(func $start) (start $start)"), Form::Bare, |_| Ok(())).is_err());
}

#[test]
fn a_damaged_file_panics_nothing_and_a_valid_one_stays_valid() {
    survives_damage(&linked("(elem (i32.const 2) $nine)"), Form::Whole);
    survives_damage(&asking_the_host(""), Form::Bare);
    survives_damage(&with_a_table(""), Form::Bare);
}

fn survives_damage(whole: &[u8], form: Form) {
    // As in the host, which has no 64-bit memories or tables.
    let features = wasmparser::WasmFeatures::default() - wasmparser::WasmFeatures::MEMORY64;
    let is_valid = |bytes: &[u8]| wasmparser::Validator::new_with_features(features).validate_all(bytes).is_ok();
    let mut random = fastrand::Rng::with_seed(21);
    let mut fused_count = 0;
    for _ in 0..3000 {
        let mut damaged = whole.to_vec();
        for _ in 0..random.usize(1..3) {
            damaged[random.usize(..whole.len())] = if random.bool() { random.u8(..8) } else { random.u8(..) };
        }
        Outline::of(&damaged);
        if let Some(fused) = fuse(&damaged, form) {
            fused_count += 1;
            assert!(is_valid(&fused) || !is_valid(&damaged), "{damaged:?}");
        }
    }
    assert!(fused_count > 100, "{fused_count}");
}
