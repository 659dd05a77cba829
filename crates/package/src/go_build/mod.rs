//! Reads the build information that Go's linker puts in a program, as `go version -m` does.
//!
//! The program is compressed and may be larger than the memory, so it is read as a stream.

mod stream;

mod executable;
mod modules;

mod info;

pub use self::info::BuildInfo;
pub use self::modules::GoModule;
pub(crate) use self::stream::Stream;
