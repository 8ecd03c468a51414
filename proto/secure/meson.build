# gcm.c loads the library itself, so the build needs only its header.
has_encryption = cc.has_header('intel-ipsec-mb.h', required: get_option('encryption'))
proto_secure_sources = files('cipher.c', has_encryption ? 'gcm.c' : 'gcm_absent.c', 'key.c', 'proof.c')
proto_secure_needs = [dependency('libsodium'), threads, cc.find_library('dl', required: false)]
