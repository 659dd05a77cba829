//! Chooses the root modules among the folders, and reads each with the modules that it calls.

mod found;
mod parser;
mod version_files;

pub(crate) mod estate;
pub(crate) mod reader;
mod uses;

mod programs;

mod module_roots;
mod units;

mod unit_roots;

pub(crate) mod remote;
pub(crate) mod roots;
