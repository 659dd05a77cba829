//! `build`: mirrors a set into `.tofumirror`, or the layout that is named.

use logins::Side;
use model::StoreLocation;
use oci::Access;

use super::pipeline;
use crate::cache::CacheSettings;
use crate::context::Context;
use crate::error::Error;
use crate::report::Report;
use crate::sources::Source;

pub async fn build(context: &Context, from: Option<&StoreLocation>) -> Result<Report, Error> {
    let source = Source::open(context, from, Side::OnlyRegistry)?;
    let default = StoreLocation::Path(CacheSettings::BUILD_LAYOUT.into());
    pipeline::run(context, Access::Push, &source, context.config.cache.layout.is_none().then_some(&default)).await
}
