//! `exec`: the store that its command installs from, and what that lacked. `serve` leads the command there.

mod explain;
mod roots;

mod consumer;

pub use self::consumer::Consumer;
pub use self::roots::Roots;
