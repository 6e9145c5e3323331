//! The certificate authority of one run.
//!
//! It can vouch only for the run's own hosts, and its key is gone once it has signed for them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
    SignatureAlgorithm,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use zeroize::Zeroizing;

use super::tls::Tls;

/// Several times as fast as the library's default, P-384, in each handshake.
const ALGORITHM: &SignatureAlgorithm = &rcgen::PKCS_ECDSA_P256_SHA256;

type Failure = Box<dyn std::error::Error>;

/// Gives the authority's certificate as PEM, and the TLS of a server for each of `hosts`, which are
/// names or addresses.
pub fn certify<'a>(hosts: impl Iterator<Item = &'a str>) -> Result<(String, Tls), Failure> {
    let hosts = Vec::from_iter(hosts.map(String::from).collect::<BTreeSet<_>>());
    let mut root = CertificateParams::default();
    root.distinguished_name = named("bearerd run authority");
    root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    root.name_constraints = Some(only(&hosts));
    let root_key = Zeroizing::new(KeyPair::generate_for(ALGORITHM)?);
    let root = CertifiedIssuer::self_signed(root, &*root_key)?;

    let mut leaf = CertificateParams::new(hosts)?;
    leaf.distinguished_name = named("bearerd run");
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python refuses a certificate without it, since 3.13.
    leaf.use_authority_key_identifier_extension = true;
    let leaf_key = KeyPair::generate_for(ALGORITHM)?;
    let certificate = leaf.signed_by(&leaf_key, &root)?.into();
    Ok((root.pem(), Tls::new(certificate, PrivatePkcs8KeyDer::from(leaf_key).into())?))
}

fn named(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}

fn only(hosts: &[String]) -> NameConstraints {
    let subnet =
        |address, bits| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, bits));
    let subtree = |host: &String| match host.parse::<IpAddr>() {
        Ok(address) => subnet(address, if address.is_ipv4() { 32 } else { 128 }),
        Err(_) => GeneralSubtree::DnsName(host.clone()),
    };
    let permitted_subtrees: Vec<_> = hosts.iter().map(subtree).collect();
    // A kind of name that the constraints do not mention is not constrained at all.
    let has_address =
        permitted_subtrees.iter().any(|it| matches!(it, GeneralSubtree::IpAddress(_)));
    let every_address = [subnet([0u8; 4].into(), 0), subnet([0u8; 16].into(), 0)];
    let excluded_subtrees = if has_address { Vec::new() } else { every_address.into() };
    NameConstraints { permitted_subtrees, excluded_subtrees }
}
