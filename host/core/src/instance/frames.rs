//! The frames of one tree. Many of them are saved in pages, so that a save rewrites only the pages that changed.

use std::collections::BTreeMap;
use std::ops::Deref;

use foldhash::HashMap;

use super::state::{Frame, FrameId};
use crate::saved::{Decoded, Packer, PartId, Reader, Stored, Writer};

/// Up to this many frames are saved within the state.
const MOST_UNPAGED: usize = 32;
/// A page holds the frames of this many neighbouring ids, and a chapter the pages of this many.
const PAGE_IDS: u64 = 16;
const CHAPTER_IDS: u64 = 32 * PAGE_IDS;

#[derive(Clone, Default)]
pub(super) struct Frames {
    by_id: BTreeMap<FrameId, Frame>,
    /// The parts of those that have not changed since they were saved, by their first id.
    pages: HashMap<u64, PartId>,
    chapters: BTreeMap<u64, PartId>,
}

impl Deref for Frames {
    type Target = BTreeMap<FrameId, Frame>;

    fn deref(&self) -> &Self::Target {
        &self.by_id
    }
}

impl FromIterator<(FrameId, Frame)> for Frames {
    fn from_iter<I: IntoIterator<Item = (FrameId, Frame)>>(frames: I) -> Self {
        Self { by_id: frames.into_iter().collect(), ..Self::default() }
    }
}

fn first_of(id: FrameId, span: u64) -> u64 {
    id.0 - id.0 % span
}

impl Frames {
    pub fn get_mut(&mut self, id: FrameId) -> Option<&mut Frame> {
        self.touch(id);
        self.by_id.get_mut(&id)
    }

    pub fn insert(&mut self, id: FrameId, frame: Frame) {
        self.touch(id);
        self.by_id.insert(id, frame);
    }

    pub fn remove(&mut self, id: FrameId) -> Option<Frame> {
        self.touch(id);
        self.by_id.remove(&id)
    }

    /// Changes nothing that is saved.
    pub fn adopt(&mut self, parent: FrameId, child: FrameId) {
        if let Some(parent) = self.by_id.get_mut(&parent) {
            parent.children.insert(child);
        }
    }

    /// Changes nothing that is saved.
    pub fn disown(&mut self, parent: FrameId, child: FrameId) {
        if let Some(parent) = self.by_id.get_mut(&parent) {
            parent.children.remove(&child);
        }
    }

    fn touch(&mut self, id: FrameId) {
        if !self.pages.is_empty() {
            self.pages.remove(&first_of(id, PAGE_IDS));
            self.chapters.remove(&first_of(id, CHAPTER_IDS));
        }
    }

    /// The first id of each span of `span` ids that has a frame, from `from` on.
    fn spans(&self, from: u64, span: u64) -> impl Iterator<Item = u64> {
        let next = move |from| self.by_id.range(FrameId(from)..).next().map(|(id, _)| first_of(*id, span));
        std::iter::successors(next(from), move |first| next(first.checked_add(span)?))
    }

    /// Makes parts of the pages and chapters that have changed.
    pub fn page_out(&mut self, packer: &mut Packer<'_>) {
        if self.by_id.len() <= MOST_UNPAGED {
            self.pages.clear();
            self.chapters.clear();
            return;
        }
        let changed: Vec<_> = self.spans(0, CHAPTER_IDS).filter(|first| !self.chapters.contains_key(first)).collect();
        for chapter in changed {
            let pages: Vec<_> = self.spans(chapter, PAGE_IDS).take_while(|page| page - chapter < CHAPTER_IDS).collect();
            let pages: Vec<_> = pages.into_iter().map(|page| self.page(page, packer)).collect();
            self.chapters.insert(chapter, packer.record(|writer| writer.links(pages.into_iter())));
        }
    }

    fn page(&mut self, first: u64, packer: &mut Packer<'_>) -> PartId {
        let frames = self.by_id.range(FrameId(first)..=FrameId(first + (PAGE_IDS - 1)));
        *self.pages.entry(first).or_insert_with(|| packer.record(|writer| writer.pairs(frames)))
    }

    fn read_chapter(&mut self, reader: &mut Reader<'_, '_>) -> Decoded<()> {
        let (chapter, pages): (_, Vec<(_, BTreeMap<FrameId, Frame>)>) =
            reader.linked(|reader| reader.list(|reader| reader.linked(Stored::read)))?;
        for (page, frames) in pages {
            if let Some(id) = frames.keys().next() {
                self.pages.insert(first_of(*id, PAGE_IDS), page);
                self.chapters.insert(first_of(*id, CHAPTER_IDS), chapter);
            }
            self.by_id.extend(frames);
        }
        Ok(())
    }
}

const UNPAGED: u32 = 1;
const CHAPTERS: u32 = 2;

impl Stored for Frames {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        writer.begin_fields();
        if self.chapters.is_empty() {
            writer.field(UNPAGED, &self.by_id);
        } else {
            CHAPTERS.write(writer);
            writer.links(self.chapters.values().copied());
        }
        writer.end_fields();
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        let mut frames = Self::default();
        reader.fields(|reader, number| {
            match number {
                UNPAGED => frames.by_id = Stored::read(reader)?,
                CHAPTERS => reader.list(|reader| frames.read_chapter(reader))?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(frames)
    }
}
