//! Chooses the root modules among the folders, and reads each with the modules that it calls.

mod parser;

pub(crate) mod estate;
pub(crate) mod reader;
mod uses;

mod units;

pub(crate) mod remote;
pub(crate) mod roots;
