use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use super::*;

type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

fn open(folder: &tempfile::TempDir) -> Blocks {
    let blocks = Blocks::new(Tree::open(&folder.path().join("sled")).unwrap());
    blocks.finish_split().unwrap();
    blocks
}

fn write(pages: &Blocks, changes: &Changes) {
    pages.write(changes.iter().map(|(key, value)| (&key[..], value.as_deref()))).unwrap();
}

fn read(pages: &Blocks, range: Range<&[u8]>, order: Order) -> Vec<(Vec<u8>, Vec<u8>)> {
    let entries = pages.range(range, order).map(Result::unwrap);
    entries.map(|(key, value)| (key.to_vec(), value.or_else(|| pages.get(&key).unwrap()).unwrap())).collect()
}

/// Many keys start with one another, or end in zeros.
fn any_key(random: &mut fastrand::Rng) -> Vec<u8> {
    (0..random.usize(1..7)).map(|_| [0, 1, 255][random.usize(..3)]).collect()
}

#[test]
fn pages_behave_as_an_ordered_map() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let (mut pages, mut model) = (open(&folder), BTreeMap::new());
    for round in 0..60_u8 {
        let removals = [0.1, 0.5, 0.98][usize::from(round / 4 % 3)];
        let mut changes = Changes::new();
        for _ in 0..random.usize(..900) {
            let length = [0, 9, 9, 9, 300, 300, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES][random.usize(..9)];
            changes.insert(any_key(&mut random), (random.f64() > removals).then(|| vec![random.u8(..); length]));
        }
        write(&pages, &changes);
        for (key, value) in changes {
            match value {
                Some(value) => model.insert(key, value),
                None => model.remove(&key),
            };
        }
        if round % 10 == 9 {
            drop(pages);
            pages = open(&folder);
        }
        for _ in 0..10 {
            let (from, to) = (any_key(&mut random), any_key(&mut random));
            assert_eq!(pages.get(&from).unwrap().as_ref(), model.get(&from));
            let mut expected: Vec<_> = model.clone().into_iter().filter(|(key, _)| from <= *key && *key < to).collect();
            assert!(read(&pages, &from..&to, Order::Ascending) == expected, "round {round}: {from:?} up to {to:?}");
            expected.reverse();
            assert!(read(&pages, &from..&to, Order::Descending) == expected, "round {round}: {to:?} down to {from:?}");
        }
    }
    write(&pages, &model.into_keys().map(|key| (key, None)).collect());
    let left = [CHUNKS, BLOCKS].map(|kind| pages.tree.first_from(kind).unwrap().map(|(key, _)| key));
    assert_eq!(left, [Some(SPLIT.into()), None]);
}

#[test]
fn a_reader_sees_each_unchanged_key_once_while_blocks_split() {
    let folder = tempfile::tempdir().unwrap();
    let (pages, is_done) = (open(&folder), AtomicBool::new(false));
    let layer = |last: u8| (0..100).map(|first| (vec![first, last], Some(vec![last; 200]))).collect();
    write(&pages, &layer(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (1..40).for_each(|last| write(&pages, &layer(last)));
            is_done.store(true, SeqCst);
        });
        for order in [Order::Ascending, Order::Descending].into_iter().cycle().take_while(|_| !is_done.load(SeqCst)) {
            let seen = read(&pages, &[0]..&[255], order).into_iter().filter(|(key, _)| key[1] == 0);
            assert!(seen.map(|(key, _)| key[0]).sorted().eq(0..100));
            assert!((0..100).all(|first| pages.get(&[first, 0]).unwrap().is_some()));
        }
    });
}

#[test]
fn a_split_that_a_crash_interrupted_brings_no_removed_key_back() {
    let folder = tempfile::tempdir().unwrap();
    let pages = open(&folder);
    write(&pages, &[b"a", b"z"].map(|key| (key.to_vec(), Some(vec![1]))).into());
    pages.tree.insert(SPLIT, b"z").unwrap();
    pages.put_block(b"a", &[(Bytes::new(b"a"), Stored::Whole(Bytes::new(&[1])))]).unwrap();
    drop(pages);

    let pages = open(&folder);
    write(&pages, &[(b"a".to_vec(), None)].into());
    assert_eq!(read(&pages, b"a"..b"zz", Order::Ascending), [(b"z".to_vec(), vec![1])]);
}
