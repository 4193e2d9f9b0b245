use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use shredlog_envelope::random_bytes;
use shredlog_tenancy::{TenantName, hex_id};
use std::fmt;

const PREFIX: &str = "shredlog_";
const RANDOM_LEN: usize = 32;

hex_id! {
    /// Names a token, to list or revoke it. It is no secret.
    TokenId, 8
}

/// What a token's holder presents. It names its tenant, so that an instance knows which database to
/// ask. `Debug` hides it.
#[derive(Clone)]
pub struct Secret {
    id: TokenId,
    random: [u8; RANDOM_LEN],
    tenant: TenantName,
}

impl Secret {
    pub(crate) fn draw(tenant: TenantName) -> Self {
        Self { id: TokenId::from_bytes(random_bytes()), random: random_bytes(), tenant }
    }

    /// `None` if the text is not of the right form.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.strip_prefix(PREFIX)?).ok()?;
        let (id, rest) = bytes.split_first_chunk()?;
        let (random, tenant) = rest.split_first_chunk()?;
        let tenant = TenantName::new(str::from_utf8(tenant).ok()?).ok()?;
        Some(Self { id: TokenId::from_bytes(*id), random: *random, tenant })
    }

    /// The text to give to its holder.
    pub fn expose(&self) -> String {
        let bytes = [self.id.as_bytes(), &self.random[..], self.tenant.as_str().as_bytes()];
        PREFIX.to_owned() + &BASE64_URL_SAFE_NO_PAD.encode(bytes.concat())
    }

    /// The token that it claims to be.
    pub fn id(&self) -> TokenId {
        self.id
    }

    /// The tenant that it claims to be of.
    pub fn tenant(&self) -> &TenantName {
        &self.tenant
    }

    /// With 256 random bits nothing can be guessed, so a fast hash is enough, and the time that a
    /// comparison of hashes takes tells nothing.
    pub(crate) fn hash(&self) -> [u8; 32] {
        Sha256::new().chain_update(self.random).chain_update(self.tenant.as_str()).finalize().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Secret").field(&self.id).finish()
    }
}
