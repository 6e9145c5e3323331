//! What all credentials of one daemon share.

use std::rc::Rc;

use bearerd_proto::Paths;

use super::environments::LoginLenders;
use super::names::Names;
use super::shared_tokens::SharedTokens;
use super::task::Guard;
use crate::config::ConfigFile;
use crate::store::{CredentialsDb, TokenCache};

pub struct Context {
    pub paths: Paths,
    pub config: Rc<ConfigFile>,
    pub cache: Rc<TokenCache>,
    pub database: Rc<CredentialsDb>,
    pub names: Rc<Names>,
    pub login_lenders: LoginLenders,
    pub shared_tokens: SharedTokens,
    pub guard: Guard,
}
