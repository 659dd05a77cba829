//! `doctor`: asks a registry whether the set can be pushed and pulled. It stores nothing and contacts no origin.

mod as_tofu;

mod command;

pub use self::command::doctor;
