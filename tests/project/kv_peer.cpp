// The other side of kv.fbs. `serve` prints its port and runs until its input ends; `call PORT` prints replies.
#include <grpcpp/grpcpp.h>

#include <iostream>
#include <string>

#include "kv.grpc.fb.h"

using namespace demo::kv;
using KeyMessage = flatbuffers::grpc::Message<Key>;
using EntryMessage = flatbuffers::grpc::Message<Entry>;

// Both use a plain Finish(), which writes no identifier.
KeyMessage key(const std::string &name) {
  flatbuffers::grpc::MessageBuilder builder;
  builder.Finish(CreateKeyDirect(builder, name.c_str()));
  return builder.ReleaseMessage<Key>();
}

EntryMessage entry(const std::string &name, int size) {
  flatbuffers::grpc::MessageBuilder builder;
  builder.Finish(CreateEntryDirect(builder, name.c_str(), size));
  return builder.ReleaseMessage<Entry>();
}

class Service final : public Store::Service {
  grpc::Status Get(grpc::ServerContext *, const KeyMessage *request, EntryMessage *reply) override {
    *reply = entry(request->GetRoot()->name()->str(), 1);
    return grpc::Status::OK;
  }

  grpc::Status List(grpc::ServerContext *, const KeyMessage *request,
                    grpc::ServerWriter<EntryMessage> *replies) override {
    for (int size : {1, 2}) replies->Write(entry(request->GetRoot()->name()->str(), size));
    return grpc::Status::OK;
  }

  grpc::Status Sum(grpc::ServerContext *, grpc::ServerReader<EntryMessage> *requests,
                   EntryMessage *reply) override {
    int total = 0;
    for (EntryMessage request; requests->Read(&request);) total += request.GetRoot()->size();
    *reply = entry("sum", total);
    return grpc::Status::OK;
  }

  grpc::Status Double(grpc::ServerContext *,
                      grpc::ServerReaderWriter<EntryMessage, EntryMessage> *stream) override {
    for (EntryMessage request; stream->Read(&request);) {
      stream->Write(entry(request.GetRoot()->name()->str(), 2 * request.GetRoot()->size()));
    }
    return grpc::Status::OK;
  }
};

void serve() {
  Service service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&service);
  auto server = builder.BuildAndStart();
  std::cout << port << std::endl;
  std::cin.get();
  server->Shutdown();
}

void print(const EntryMessage &reply) {
  std::cout << reply.GetRoot()->name()->str() << ' ' << reply.GetRoot()->size() << '\n';
}

bool call(const std::string &port) {
  grpc::ChannelArguments direct;
  direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  auto stub = Store::NewStub(
      grpc::CreateCustomChannel("127.0.0.1:" + port, grpc::InsecureChannelCredentials(), direct));
  grpc::ClientContext contexts[4];
  EntryMessage reply;

  if (!stub->Get(&contexts[0], key("fig"), &reply).ok()) return false;
  print(reply);

  auto list = stub->List(&contexts[1], key("fig"));
  while (list->Read(&reply)) print(reply);
  if (!list->Finish().ok()) return false;

  auto sum = stub->Sum(&contexts[2], &reply);
  for (int size : {3, 4}) sum->Write(entry("pear", size));
  sum->WritesDone();
  if (!sum->Finish().ok()) return false;
  print(reply);

  auto doubled = stub->Double(&contexts[3]);
  for (int size : {3, 4}) doubled->Write(entry("pear", size));
  doubled->WritesDone();
  while (doubled->Read(&reply)) print(reply);
  return doubled->Finish().ok();
}

int main(int, char **arguments) {
  if (std::string(arguments[1]) == "call") return call(arguments[2]) ? 0 : 1;
  serve();
}
