//! `--token-var`: the logins whose tokens the program gets in variables.

use std::rc::Rc;

use bearerd_proto::{Error, Result, tidy};

use crate::config::ServerAddress;
use crate::gateway::{Context, Login};
use crate::{lifecycle, os};

pub struct TokenVariable {
    pub name: String,
    address: ServerAddress,
}

impl TokenVariable {
    /// The error does not repeat `text`, in which someone may have put a token.
    pub fn parse(text: &str) -> Result<Self> {
        let parts = tidy(text).split_once('=').map(|(name, url)| (name.trim(), url));
        let Some((name, url)) =
            parts.filter(|&(name, url)| is_variable_name(name) && url.contains("://"))
        else {
            return Err(Error::setup(
                "--token-var takes a variable's name and a login's URL, not a token",
            )
            .remedy("write it as `--token-var API_TOKEN=https://api.example.com`"));
        };
        Ok(Self {
            name: os::variable_name(name.into()),
            address: lifecycle::usable_address(url, None)?,
        })
    }
}

/// The login of each variable, in their order. Those that name one login share it.
pub async fn open_logins(
    context: &Rc<Context>,
    variables: &[TokenVariable],
) -> Result<Vec<Rc<Login>>> {
    let mut logins = Vec::<Rc<Login>>::new();
    for variable in variables {
        let earlier = variables.iter().zip(&logins).find(|(it, _)| it.address == variable.address);
        logins.push(match earlier {
            Some((_, login)) => login.clone(),
            None => Login::open(context.clone(), &variable.address).await?,
        });
    }
    Ok(logins)
}

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}
