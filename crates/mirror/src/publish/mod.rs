//! The third stage: plans what each version needs, copies it by digest, and writes its tag last.

mod filesystem_mirror;
mod plan;
mod signers;

mod job;

mod publisher;

pub(crate) use self::filesystem_mirror::FilesystemMirror;
pub(crate) use self::publisher::Publisher;
