//! `exec`: all that a command needs to install from a store, apart from the server and the process.

mod coverage;
mod endpoint;
mod needs;
mod private_file;

mod cli_config;
mod explain;
mod git;

mod consumer;

pub use self::consumer::Consumer;
pub use self::endpoint::Endpoint;
