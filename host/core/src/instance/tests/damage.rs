//! Stored bytes that are not what was written.

use proptest::prelude::*;
use proptest::sample::Index;

use super::generated::{config, scenarios};
use super::*;
use crate::saved::{StoredPart, mend_seal};

#[test]
fn a_newer_format_or_another_workflow_is_refused() {
    let mut world = World::of("- a: {set: '1'}\n- w: {wait: PT5S}");
    let other = world.deploy("other", "- a: {set: '1'}\n- b: {set: '2'}");
    let stored = &world.run_until(0).stored["main"];
    let refusal = Instance::restore(other, stored.snapshot(), world::START).err().unwrap();
    assert_eq!(refusal.to_string(), "it is damaged: its state does not fit workflow test.other@1.0.0");
    let newer = [3, 0xff];
    assert_eq!(Snapshot::decode(&newer, &[]).err(), Some(FormatError::Newer(3)));
}

#[test]
fn every_flipped_bit_is_found_and_none_passes_for_a_later_release() {
    let mut world = World::of("- a: {set: {large: '${ \"x\" * 2100 }'}}\n- w: {wait: PT5S}");
    let stored = &world.run_until(0).stored["main"];
    let flipped = |bytes: &[u8], bit: usize| {
        let mut bytes = bytes.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    };
    for bit in 0..8 * stored.state.len() {
        let refusal = Snapshot::decode(&flipped(&stored.state, bit), &stored.part_list()).err();
        assert!(matches!(refusal, Some(FormatError::Damaged(_))), "bit {bit}: {refusal:?}");
    }
    for bit in 0..8 * stored.part_list()[0].bytes.len() {
        let mut parts = stored.part_list();
        parts[0].bytes = flipped(&parts[0].bytes, bit).into();
        assert!(matches!(Snapshot::decode(&stored.state, &parts), Err(FormatError::Damaged(_))), "bit {bit}");
    }
}

/// Does all that a host does with a save, for as long as it is let.
fn exercise(world: &World, state: &[u8], parts: &[StoredPart], command: Command) {
    let definition = &world.stored["main"].definition;
    let Ok(snapshot) = Snapshot::decode(state, parts) else { return };
    snapshot.active_tasks(definition);
    let Ok(mut instance) = Instance::restore(definition.clone(), snapshot, world.now()) else { return };
    for number in 0..12 {
        let at = world.now() + chrono::TimeDelta::seconds(number as i64);
        let event = probes::event(["x", "y"][number as usize % 2], &number.to_string(), "0");
        let message = if number == 3 { Message::Command(command) } else { Message::Event(event) };
        instance.deliver(Letter { number, at, message, by: None });
        for call in instance.advance(at, &world.catalog).calls {
            instance.settle(call.frame, activities::reply(&call, 0));
        }
    }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn damaged_bytes_cause_no_panic(
        scenario in scenarios(", duration: PT4S"),
        harms in prop::collection::vec(any::<(Index, Index, Index, u8)>(), 100),
    ) {
        let (mut world, mut saves) = (scenario.world(), Vec::new());
        world.skips_audits = true;
        scenario.play(&mut world, |world| saves.push((world.stored["main"].state.clone(), world.stored["main"].part_list())));
        saves.dedup();
        world.catalog.is_impatient = false;
        for (save, record, place, byte) in harms {
            let (mut state, mut parts) = save.get(&saves).clone();
            let part = record.index(8 * parts.len() + 1);
            let bytes = &mut parts.get(part).map_or(state.clone(), |part| part.bytes.to_vec());
            let place = place.index(bytes.len());
            match byte % 8 {
                0 => bytes.truncate(place),
                1 => drop(bytes.splice(place..=place, [0xff; 9].into_iter().chain([byte / 128]))),
                2 => bytes[place] = byte,
                // Small numbers are the ones that still decode.
                3 | 4 => bytes[place] ^= 1,
                _ => bytes[place] = byte / 16,
            }
            mend_seal(bytes);
            match parts.get_mut(part) {
                Some(part) => part.bytes = bytes.clone().into(),
                None => state.clone_from(bytes),
            }
            let command = [RESUME, Command::Cancel, Command::Terminate][usize::from(byte) % 3];
            exercise(&world, &state, &parts, command);
        }
    }
}
