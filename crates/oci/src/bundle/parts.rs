//! The files of a bundle, `PATH` or `PATH.001`, `PATH.002`…, read as one.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use crate::Error;

/// A tar ends with two empty records.
const TRAILER: u64 = 1024;

pub(super) struct Parts {
    /// `PATH`, if the bundle is split.
    stem: Option<PathBuf>,
    /// Never empty.
    files: Vec<(PathBuf, Range<u64>)>,
}

/// Parts count from 1.
pub(super) fn part_path(stem: &Path, number: usize) -> PathBuf {
    stem.with_added_extension(format!("{number:03}"))
}

/// The parts that exist of a bundle that was split under the name `stem`.
pub fn split_parts(stem: &Path) -> Vec<PathBuf> {
    (1..usize::MAX).map(|number| part_path(stem, number)).take_while(|part| part.is_file()).collect()
}

/// The file for the detached signature of the bundle that was written under the name `path`.
pub fn signature_of(path: &Path) -> PathBuf {
    path.with_added_extension("sig")
}

fn size((_, span): &(PathBuf, Range<u64>)) -> u64 {
    span.end - span.start
}

fn invalid<T>(path: &Path, reason: &str) -> Result<T, Error> {
    Err(Error::invalid(format!("`{}`", path.display()), reason))
}

impl Parts {
    pub(super) fn find(path: &Path) -> Result<Self, Error> {
        let number = path.extension().and_then(|end| end.to_str()).filter(|end| end.len() == 3);
        let stem = number.and_then(|number| number.parse::<u16>().ok()).map(|_| path.with_extension(""));
        if let Some(first) = stem.as_ref().map(|stem| part_path(stem, 1)).filter(|first| first != path) {
            return invalid(
                path,
                &format!("this is not the first part of the bundle; pass the first, `{}`", first.display()),
            );
        }
        if !path.try_exists()? {
            return invalid(path, "there is no such file or folder");
        }
        let mut parts = Self { stem, files: vec![(path.to_owned(), 0..fs_err::metadata(path)?.len())] };
        while let Some(next) = parts.next_path().filter(|next| next.is_file()) {
            let span = parts.len()..parts.len() + fs_err::metadata(&next)?.len();
            parts.files.push((next, span));
        }
        Ok(parts)
    }

    /// The name that the bundle was written under.
    pub(super) fn name(&self) -> &Path {
        self.stem.as_ref().unwrap_or(&self.files[0].0)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|(path, _)| path)
    }

    fn next_path(&self) -> Option<PathBuf> {
        Some(part_path(self.stem.as_ref()?, self.files.len() + 1))
    }

    pub(super) fn len(&self) -> u64 {
        self.files.last().map_or(0, |(_, span)| span.end)
    }

    pub(super) fn have_their_sizes(&self) -> bool {
        self.files.iter().all(|part| part.0.metadata().is_ok_and(|file| file.len() == size(part)))
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = &Range<u64>> {
        self.files.iter().map(|(_, span)| span)
    }

    /// Ignores the parts after a tar whose entries stop at `end`. They are left over from an earlier, longer bundle.
    pub(super) fn end_at(&mut self, end: u64) {
        self.files.retain(|(_, span)| span.start < end.saturating_add(TRAILER));
    }

    /// The size that all parts but the last must have.
    pub(super) fn check_sizes(&self) -> Result<u64, Error> {
        let mut counts = HashMap::<u64, usize>::new();
        self.files.iter().for_each(|file| *counts.entry(size(file)).or_default() += 1);
        // A failed copy only makes a file shorter, so the larger size wins a tie.
        let (usual, _) = counts.into_iter().max_by_key(|&(size, count)| (count, size)).unwrap_or_default();
        match self.files[..self.files.len() - 1].iter().find(|file| size(file) != usual) {
            Some((path, _)) => invalid(
                path,
                "this part has the wrong size, so it is truncated or belongs to another bundle; copy it again",
            ),
            None => Ok(usual),
        }
    }

    /// Checks that the parts contain a complete tar whose readable entries stop at `end`.
    pub(super) fn check_covers(&self, end: u64) -> Result<(), Error> {
        let (usual, last) = (self.check_sizes()?, &self.files[self.files.len() - 1]);
        if end == 0 && (self.stem.is_none() || self.len() >= TRAILER) {
            return invalid(&self.files[0].0, "not a bundle; expected an uncompressed tar written by `export`");
        }
        if self.len() < end.saturating_add(TRAILER) {
            return match self.next_path().filter(|_| size(last) == usual) {
                // With one part, its expected size is unknown.
                Some(next) if self.files.len() == 1 => invalid(
                    &next,
                    "this part is missing, or the first part is truncated; copy all parts into one folder",
                ),
                Some(next) => invalid(&next, "this part is missing; copy all parts into one folder"),
                None => invalid(&last.0, "the file is truncated or belongs to another bundle; copy it again"),
            };
        }
        Ok(())
    }

    /// Names the files that contain `span`.
    pub(super) fn place(&self, span: Range<u64>) -> String {
        let overlapping = self.files.iter().filter(|(_, part)| part.start < span.end && span.start < part.end.max(1));
        overlapping.map(|(path, _)| format!("`{}`", path.display())).collect::<Vec<_>>().join(" or ")
    }

    pub(super) fn read(&self, span: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Self::reader(self, span).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads `span` as if it were a file.
    pub(super) fn reader<P: Deref<Target = Self>>(parts: P, span: Range<u64>) -> Reader<P> {
        Reader { parts, position: span.start, span, open: None }
    }
}

pub(super) struct Reader<P> {
    parts: P,
    span: Range<u64>,
    position: u64,
    open: Option<io::Take<fs_err::File>>,
}

impl<P: Deref<Target = Parts>> Read for Reader<P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.open.as_ref().is_none_or(|open| open.limit() == 0) {
            let number = self.parts.files.partition_point(|(_, part)| part.end <= self.position);
            let Some((path, part)) = self.parts.files.get(number) else { return Ok(0) };
            let mut file = fs_err::File::open(path)?;
            file.seek(SeekFrom::Start(self.position - part.start))?;
            self.open = Some(file.take(part.end.min(self.span.end).saturating_sub(self.position)));
        }
        let count = self.open.as_mut().map_or(Ok(0), |open| open.read(buffer))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl<P> Seek for Reader<P> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => self.span.start.checked_add(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.span.end.checked_add_signed(offset),
        };
        self.position = position.filter(|at| *at >= self.span.start).ok_or(io::ErrorKind::InvalidInput)?;
        self.open = None;
        Ok(self.position - self.span.start)
    }
}
